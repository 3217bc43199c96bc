import { useState } from "react";
import { Cards } from "../ui/Cards";
import { Dialog } from "../ui/Dialog";
import { TextInput } from "../ui/Labelled";
import { createFrom } from "./importing";

const MODES = [
  { value: "advanced-chat", title: "Chatflow", about: "Answers messages, and remembers the conversation." },
  { value: "workflow", title: "Workflow", about: "Takes inputs and gives outputs, once or on a trigger." },
];

/** With the fields of Dify's own exports. */
function blankApp(name: string, mode: string) {
  const position = { x: 80, y: 280 };
  const data = { type: "start", title: "Start", desc: "", selected: false, variables: [] };
  const start = {
    id: "start",
    type: "custom",
    data,
    position,
    positionAbsolute: position,
    sourcePosition: "right",
    targetPosition: "left",
  };
  return {
    kind: "app",
    version: "0.6.0",
    app: { name, mode, description: "", icon: "🤖", icon_background: "#FFEAD5", use_icon_as_answer_icon: false },
    dependencies: [],
    workflow: {
      conversation_variables: [],
      environment_variables: [],
      features: { file_upload: { enabled: false } },
      graph: { nodes: [start], edges: [], viewport: { x: 0, y: 0, zoom: 1 } },
    },
  };
}

export function NewApp({ onClose }: { onClose: () => void }) {
  const [name, setName] = useState("");
  const [mode, setMode] = useState("advanced-chat");
  return (
    <Dialog title="New app" verb="Create" act={() => createFrom(blankApp(name.trim(), mode))} onClose={onClose}>
      <TextInput label="Name" required value={name} onChange={setName} />
      <Cards label="Kind" choices={MODES} value={mode} onChange={setMode} />
    </Dialog>
  );
}
