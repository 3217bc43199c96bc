import { useLocation } from "wouter";
import { path } from "../api/client";
import { useGet } from "../api/queries";
import { count } from "../ui/format";
import { Loaded, Page } from "../ui/Page";
import { Remove } from "../ui/Remove";
import type { Base } from "./bases";
import { Documents } from "./Documents";
import { Search } from "./Search";

export function BasePage({ id }: { id: string }) {
  const [[, navigate], route] = [useLocation(), path`/datasets/${id}`];
  return (
    <Loaded query={useGet<Base>(route)}>
      {(base) => (
        <Page
          title={base.name}
          about={base.description || count(base.document_count, "document")}
          actions={
            <Remove what={base.name} route={route} onRemoved={() => navigate("/knowledge")}>
              All its documents go with it, and apps that search it cannot run.
            </Remove>
          }
        >
          <div className="halves">
            <Documents route={route} />
            <Search route={route} />
          </div>
        </Page>
      )}
    </Loaded>
  );
}
