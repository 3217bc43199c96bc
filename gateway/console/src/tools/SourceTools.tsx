import { useMutation, useQuery } from "@tanstack/react-query";
import { Play } from "lucide-react";
import { useState } from "react";
import { path, post } from "../api/client";
import { type Data, keyFor } from "../api/json";
import type { Tool } from "../api/types";
import { Field } from "../forms/Field";
import { withField } from "../forms/schema";
import { gettingTools } from "../forms/ToolPicker";
import { NodeIcon } from "../graph/NodeIcon";
import { Button } from "../ui/Button";
import { words } from "../ui/format";
import { Failure, Notice } from "../ui/Notice";
import { Loaded } from "../ui/Page";
import { Values } from "../ui/Values";

export function SourceTools({ source }: { source: string }) {
  const query = useQuery(gettingTools(source));
  return (
    <Loaded query={query}>
      {({ tools }) => tools.map((tool) => <ToolCard key={tool.name.name} source={source} tool={tool} />)}
    </Loaded>
  );
}

function ToolCard({ source, tool }: { source: string; tool: Tool }) {
  const [open, setOpen] = useState(false);
  return (
    <section className="card stack padded" aria-label={tool.name.name}>
      <div className="row">
        <NodeIcon type="tool" />
        <div className="grow">
          <h3>{tool.name.name}</h3>
          <p className={open ? "muted" : "muted clip"}>{tool.description}</p>
        </div>
        <Button aria-expanded={open} onClick={() => setOpen(!open)}>
          {open ? "Close" : "Try"}
        </Button>
      </div>
      {open && <Trial source={source} tool={tool} />}
    </section>
  );
}

function Trial({ source, tool }: { source: string; tool: Tool }) {
  const [given, setGiven] = useState<Data>({});
  const trying = useMutation({
    mutationFn: () =>
      post<{ outputs: Data | null; failure?: { message: string } }>(path`/tools/${source}/try`, {
        tool: tool.name.name,
        arguments: given,
      }),
  });
  return (
    <form
      className="stack ruled"
      onSubmit={(event) => {
        event.preventDefault();
        trying.mutate();
      }}
    >
      {tool.parameters.map(({ name, schema, required }) => (
        <Field
          key={name}
          label={words(name)}
          schema={schema}
          required={required}
          value={given[keyFor(name)]}
          onChange={(value) => setGiven(withField(given, keyFor(name), value))}
        />
      ))}
      <div>
        <Button type="submit" look="primary" icon={Play} busy={trying.isPending}>
          Call
        </Button>
      </div>
      <Failure error={trying.error} />
      {trying.data?.failure && <Notice>{trying.data.failure.message}</Notice>}
      <Values title="Result" values={trying.data?.outputs} />
    </form>
  );
}
