import { useMutation, useQuery } from "@tanstack/react-query";
import { FileUp } from "lucide-react";
import { post } from "../api/client";
import { FileButton, FileDrop, tryEach } from "../ui/Files";
import { Failure } from "../ui/Notice";
import { Empty, Loaded } from "../ui/Page";
import { Remove } from "../ui/Remove";
import { type State, Status } from "../ui/Status";
import { Table } from "../ui/Table";
import { everyPage } from "./bases";

interface Document {
  id: string;
  name: string;
  indexing_status: string;
  error: string | null;
}

const STATES: Record<string, [State, string]> = { completed: ["succeeded", "Indexed"], error: ["failed", "Failed"] };
const REFRESH_MS = 1000;

export function Documents({ route }: { route: string }) {
  const documents = useQuery({
    queryKey: [route, "documents"],
    queryFn: () => everyPage<Document>(`${route}/documents`),
    refetchInterval: ({ state }) => (state.data?.some((one) => !STATES[one.indexing_status]) ? REFRESH_MS : false),
  });
  const adding = useMutation({
    mutationFn: (files: File[]) =>
      tryEach(files, (file) => {
        const form = new FormData();
        form.set("file", file);
        form.set("data", JSON.stringify({ process_rule: { mode: "automatic" } }));
        return post(`${route}/document/create-by-file`, form);
      }),
  });
  return (
    <section className="stack" aria-label="Documents">
      <FileDrop icon={FileUp} text="Drop to add" onFiles={adding.mutate} />
      <header className="row">
        <h2 className="grow">Documents</h2>
        <FileButton multiple busy={adding.isPending} onFiles={adding.mutate}>
          Add files
        </FileButton>
      </header>
      <Failure error={adding.data ?? null} />
      <Loaded query={documents}>
        {(all) =>
          all.length ? (
            <Table headings={["Name", "State", ""]}>
              {all.map(({ id, name, indexing_status, error }) => {
                const [status, text] = STATES[indexing_status] ?? ["running", "Indexing"];
                return (
                  <tr key={id}>
                    <td>
                      {name}
                      {error && <p className="muted">{error}</p>}
                    </td>
                    <td>
                      <Status status={status}>{text}</Status>
                    </td>
                    <td className="actions">
                      <Remove what={name} route={`${route}/documents/${id}`}>
                        Its passages will no longer be found.
                      </Remove>
                    </td>
                  </tr>
                );
              })}
            </Table>
          ) : (
            <div className="card dashed">
              <Empty icon={FileUp} title="No documents">
                Drop text, Markdown, PDF or Office files here.
              </Empty>
            </div>
          )
        }
      </Loaded>
    </section>
  );
}
