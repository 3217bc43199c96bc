/** Problems and needs. */
import { useState } from "react";
import { useSources } from "../api/queries";
import type { Check, Need } from "../api/types";
import { titleOf } from "../graph/document";
import { useBases } from "../knowledge/bases";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Labelled, TextInput } from "../ui/Labelled";
import { Advice, Notice } from "../ui/Notice";
import { bind } from "./saving";
import { useEditor } from "./store";

interface Finding {
  tone: "danger" | "warning";
  message: string;
  fix: string;
  node: string;
  need?: Need;
}

// What a binding of each kind takes.
const BINDINGS: Record<string, string> = {
  secret: "The secret",
  tool: "The source of tools to use",
  dataset: "The knowledge base to use",
  asset: "Its text",
};

/** Of one node, or of all. Those that keep the app from running come first. */
export function findingsOf(check: Check | null, node?: string): Finding[] {
  const problems = check?.problems.map(
    (one): Finding => ({ ...one, tone: one.severity === "error" ? "danger" : "warning" }),
  );
  const needs = check?.needs.map((need): Finding => {
    const isUnchosen = need.name.endsWith("/"); // As in a new node.
    if (isUnchosen) return { tone: "danger", node: need.node, message: `No ${need.kind} is chosen yet`, fix: "" };
    return { ...need, need, tone: "danger", message: `Needs the ${need.kind} ${need.name}` };
  });
  return [...(needs ?? []), ...(problems ?? [])]
    .filter((one) => node === undefined || one.node === node)
    .sort((a, b) => a.tone.localeCompare(b.tone));
}

export function Findings({ node, onReveal }: { node?: string; onReveal?: (id: string) => void }) {
  const [check, graph, appId] = [
    useEditor((state) => state.check),
    useEditor((state) => state.graph),
    useEditor((state) => state.appId),
  ];
  return findingsOf(check, node).map(({ tone, message, fix, node: id, need }, index) => {
    const where = onReveal && graph.nodes.get(id);
    return (
      // biome-ignore lint/suspicious/noArrayIndexKey: Two findings may say the same.
      <Notice key={index} tone={tone}>
        <strong>{message}</strong>
        <div className="chips">
          {where && <Button onClick={() => onReveal(id)}>Go to {titleOf(where)}</Button>}
          {appId && need && need.kind in BINDINGS && <Bind need={need} />}
        </div>
        <p className="muted">
          <Advice text={fix} />
        </p>
      </Notice>
    );
  });
}

function Bind({ need: { kind, name } }: { need: Need }) {
  const [value, setValue] = useState<string | null>(null);
  const bound = kind === "tool" ? name.slice(0, name.lastIndexOf("/")) : name;
  return (
    <>
      <Button onClick={() => setValue("")}>Bind…</Button>
      {value !== null && (
        <Dialog title={`Bind ${bound}`} verb="Bind" act={() => bind(kind, bound, value)} onClose={() => setValue(null)}>
          <p className="muted">This takes effect for the published app at once, and its file stays as it is.</p>
          {kind === "tool" || kind === "dataset" ? (
            <Local kind={kind} value={value} onChange={setValue} />
          ) : (
            <TextInput
              label={BINDINGS[kind] ?? ""}
              required
              secret={kind === "secret"}
              long={kind === "asset"}
              value={value}
              onChange={setValue}
            />
          )}
        </Dialog>
      )}
    </>
  );
}

/** One of this server's sources of tools, or knowledge bases. */
function Local({ kind, value, onChange }: { kind: string; value: string; onChange: (value: string) => void }) {
  const [sources, bases] = [useSources().data?.sources, useBases().data];
  return (
    <Labelled label={BINDINGS[kind] ?? ""} required>
      {(id) => (
        <select id={id} required value={value} onChange={({ target }) => onChange(target.value)}>
          <option value="">Choose…</option>
          {(kind === "tool" ? sources : bases)?.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
    </Labelled>
  );
}
