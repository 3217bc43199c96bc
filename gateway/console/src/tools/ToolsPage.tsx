import { Plus } from "lucide-react";
import { useState } from "react";
import { Link, useSearchParams } from "wouter";
import { path } from "../api/client";
import { useSources } from "../api/queries";
import { Button } from "../ui/Button";
import { Loaded, Page } from "../ui/Page";
import { Remove } from "../ui/Remove";
import { AddSource } from "./AddSource";
import { SourceTools } from "./SourceTools";

const KINDS: Record<string, string> = {
  builtin: "Built in",
  mcp: "MCP",
  openapi: "OpenAPI",
  app: "App",
  plugin: "Plugin",
};

export function ToolsPage() {
  const [[search, setSearch], [adding, setAdding]] = [useSearchParams(), useState(false)];
  const add = (
    <Button look="primary" icon={Plus} onClick={() => setAdding(true)}>
      Add tools
    </Button>
  );
  return (
    <Page
      title="Tools"
      about="What tool nodes and agents can call: MCP servers, OpenAPI documents, plugins and other apps."
      actions={add}
    >
      <Loaded query={useSources()}>
        {({ sources }) => {
          const chosen = sources.find((one) => one.name === search.get("source")) ?? sources[0];
          return (
            <div className="split">
              <nav className="card" aria-label="Sources">
                {sources.map(({ name, kind }) => (
                  <Link
                    key={name}
                    className="line"
                    href={path`/tools?source=${name}`}
                    aria-current={name === chosen?.name ? "page" : undefined}
                  >
                    <span className="grow clip">{name}</span>
                    <small>{KINDS[kind] ?? kind}</small>
                  </Link>
                ))}
              </nav>
              {chosen && (
                <section key={chosen.name} className="stack">
                  <header className="row">
                    <h2 className="grow clip">{chosen.name}</h2>
                    {chosen.configured && <span className="badge">Set in tailrace.toml</span>}
                    {chosen.kind !== "builtin" && !chosen.configured && (
                      <Remove what={chosen.name} route={path`/tools/${chosen.name}`}>
                        Its credentials go with it, and apps that use its tools cannot run.
                      </Remove>
                    )}
                  </header>
                  <SourceTools source={chosen.name} />
                </section>
              )}
            </div>
          );
        }}
      </Loaded>
      {adding && <AddSource onAdded={(source) => setSearch({ source })} onClose={() => setAdding(false)} />}
    </Page>
  );
}
