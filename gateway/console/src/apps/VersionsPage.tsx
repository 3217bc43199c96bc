import { Download } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { call, path, post } from "../api/client";
import { useAction } from "../api/queries";
import type { AppDetail } from "../api/types";
import { hasDraft } from "../shell/unsaved";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { download } from "../ui/download";
import { FileButton } from "../ui/Files";
import { when } from "../ui/format";
import { Page } from "../ui/Page";
import { Table } from "../ui/Table";

export function VersionsPage({ app, versions }: AppDetail) {
  const [restoring, setRestoring] = useState<number | null>(null);
  const uploading = useAction(([file]: File[]) => post(path`/apps/${app.id}/versions`, file));
  const exporting = useAction(async (number: number) => {
    const { source } = await call<{ source: string }>("GET", path`/apps/${app.id}/export?version=${number}`);
    download(`${app.name}.yml`, source);
  });
  const upload = (
    <FileButton accept=".yml,.yaml,.json" busy={uploading.isPending} onFiles={uploading.mutate}>
      Publish a file
    </FileButton>
  );
  return (
    <Page
      title="Versions"
      about="Callers get the published one. A run keeps the version that it began with. Exports leave out secrets."
      actions={upload}
    >
      <Table headings={["Version", "Made", ""]}>
        {versions.toReversed().map(({ id, number, create_time }) => (
          <tr key={id}>
            <td>
              <strong>Version {number}</strong>{" "}
              {number === app.version && (
                <span className="badge status" data-status="succeeded">
                  Published
                </span>
              )}
              {hasDraft(app.id, id) && <small>edited in this tab</small>}
            </td>
            <td className="muted">{when(create_time)}</td>
            <td className="actions">
              {number !== app.version && (
                <Button look="quiet" onClick={() => setRestoring(number)}>
                  Publish
                </Button>
              )}
              <Link className="button quiet" href={`/apps/${app.id}${number === app.version ? "" : `?version=${id}`}`}>
                Open
              </Link>
              <Button look="quiet" icon={Download} onClick={() => exporting.mutate(number)}>
                Export
              </Button>
            </td>
          </tr>
        ))}
      </Table>
      {restoring !== null && (
        <Dialog
          title={`Publish version ${restoring}?`}
          verb="Publish"
          act={() => post(path`/apps/${app.id}/rollback`, { version: restoring })}
          onClose={() => setRestoring(null)}
        >
          <p>Callers get it at once, in place of version {app.version}.</p>
        </Dialog>
      )}
    </Page>
  );
}
