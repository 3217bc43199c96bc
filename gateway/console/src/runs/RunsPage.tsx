import { useInfiniteQuery } from "@tanstack/react-query";
import { Activity } from "lucide-react";
import { Link, useSearchParams } from "wouter";
import { call, path } from "../api/client";
import { useApps } from "../api/queries";
import type { RunSummary } from "../api/types";
import { Button } from "../ui/Button";
import { shortId, when } from "../ui/format";
import { Empty, Loaded, Page } from "../ui/Page";
import { STATUSES, type State, Status } from "../ui/Status";
import { Table } from "../ui/Table";

const PAGE = 50;
const REFRESH_MS = 3000;

/** Of one app, or of all. The filters are in the address, so that a list can be shared. */
export function RunsPage({ appId }: { appId?: string }) {
  const [search, setSearch] = useSearchParams();
  const [app, status] = [appId ?? search.get("app") ?? "", search.get("status") ?? ""];
  const names = new Map(useApps().data?.apps.map(({ id, name }) => [id, name]));
  const query = useInfiniteQuery({
    queryKey: ["runs", app, status],
    queryFn: ({ pageParam }) =>
      call<{ runs: RunSummary[] }>("GET", path`/runs?app_id=${app}&status=${status}&before=${pageParam}&limit=${PAGE}`),
    initialPageParam: "",
    getNextPageParam: ({ runs }) => runs[PAGE - 1]?.id,
    select: ({ pages }) => pages.flatMap((page) => page.runs),
    refetchInterval: REFRESH_MS,
  });
  const filter = (name: string, label: string, options: [string, string][]) => (
    <select
      className="filter"
      aria-label={label}
      value={search.get(name) ?? ""}
      onChange={({ target }) => setSearch({ ...Object.fromEntries(search), [name]: target.value }, { replace: true })}
    >
      <option value="">Any {label.toLowerCase()}</option>
      {options.map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
  const statuses = Object.entries(STATUSES).filter(([value]) => value !== "skipped");
  const filters = (
    <div className="row">
      {!appId && filter("app", "App", [...names])}
      {filter(
        "status",
        "Status",
        statuses.map(([value, { name }]) => [value, name]),
      )}
    </div>
  );
  return (
    <Page title="Runs" about="From the API, from triggers and from this console, newest first." actions={filters}>
      <Loaded query={query}>
        {(runs) =>
          runs.length ? (
            <Table headings={["Run", "Status", "User", ">Steps", ">Tokens", ">Started"]}>
              {runs.map((run) => (
                <tr key={run.id}>
                  <td>
                    <Link className="covering" href={`/runs/${run.id}`}>
                      <strong>{names.get(run.app_id)}</strong> <code className="faint">{shortId(run.id)}</code>
                    </Link>{" "}
                    {run.parent_id && <span className="badge">As a tool</span>}
                  </td>
                  <td>
                    <Status status={run.status as State} />
                  </td>
                  <td className="muted">{run.user}</td>
                  <td className="number">{run.steps.toLocaleString("en")}</td>
                  <td className="number">{run.tokens.toLocaleString("en")}</td>
                  <td className="number muted">{when(run.create_time)}</td>
                </tr>
              ))}
            </Table>
          ) : (
            <div className="card">
              <Empty icon={Activity} title={status ? "No run has that status" : "No runs yet"}>
                {status ? "Choose another, or any." : "Run an app from its editor, or call it with a key."}
              </Empty>
            </div>
          )
        }
      </Loaded>
      {query.hasNextPage && (
        <Button busy={query.isFetchingNextPage} onClick={() => query.fetchNextPage()}>
          Show older runs
        </Button>
      )}
    </Page>
  );
}
