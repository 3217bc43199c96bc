import { KeyRound, Plus } from "lucide-react";
import { path, post } from "../api/client";
import { nameOf } from "../api/json";
import { useAction, useGet } from "../api/queries";
import type { AppDetail } from "../api/types";
import { Button } from "../ui/Button";
import { Copyable } from "../ui/Copy";
import { isChat, when } from "../ui/format";
import { Notice } from "../ui/Notice";
import { Empty, Loaded, Page } from "../ui/Page";
import { Remove } from "../ui/Remove";
import { Table } from "../ui/Table";
import { newKeys } from "./importing";

interface Key {
  id: string;
  prefix: string;
  create_time: string;
}

function example(mode: string) {
  const route = isChat(mode) ? "chat-messages" : mode === "workflow" ? "workflows/run" : "completion-messages";
  const body = `{"user": "me", ${isChat(mode) ? '"query": "Hello", ' : ""}"inputs": {}, "response_mode": "streaming"}`;
  return `curl -N ${location.origin}/v1/${route} \\\n  -H "Authorization: Bearer $KEY" \\\n  -d '${body}'`;
}

export function AccessPage({ app, webhooks }: AppDetail) {
  const route = path`/apps/${app.id}/keys`;
  const creating = useAction(async () => newKeys.set(app.id, (await post<{ api_key: string }>(route)).api_key));
  const [keys, fresh] = [useGet<{ keys: Key[] }>(route), newKeys.get(app.id)];
  const create = (
    <Button look="primary" icon={Plus} busy={creating.isPending} onClick={() => creating.mutate()}>
      New key
    </Button>
  );
  return (
    <Page
      title="Access"
      about="A key lets a program call this app through Dify's Service API, or over gRPC."
      actions={create}
    >
      {fresh && keys.data?.keys.some((key) => fresh.startsWith(key.prefix)) && (
        <Notice tone="info">
          <strong>Copy the new key now. Only its hash is stored, so it cannot be shown again.</strong>
          <Copyable name="the key" text={fresh} />
        </Notice>
      )}
      <Loaded query={keys}>
        {({ keys }) =>
          keys.length ? (
            <Table headings={["Key", "Made", ""]}>
              {keys.map(({ id, prefix, create_time }) => (
                <tr key={id}>
                  <td>
                    <code>{prefix}…</code>
                  </td>
                  <td className="muted">{when(create_time)}</td>
                  <td className="actions">
                    <Remove verb="Revoke" what={`${prefix}…`} route={`${route}/${id}`}>
                      Programs that use this key are refused from now on.
                    </Remove>
                  </td>
                </tr>
              ))}
            </Table>
          ) : (
            <div className="card">
              <Empty icon={KeyRound} title="No keys">
                No program can call this app.
              </Empty>
            </div>
          )
        }
      </Loaded>
      <h2>Call it</h2>
      <Copyable name="the command" text={example(app.mode)} />
      {Object.entries(webhooks).map(([node, url]) => (
        <section key={node} className="stack tight">
          <h2>Webhook {nameOf(node)}</h2>
          <Copyable name="the URL" text={url} />
        </section>
      ))}
    </Page>
  );
}
