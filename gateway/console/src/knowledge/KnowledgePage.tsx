import { BookOpen, Plus } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { post } from "../api/client";
import { NodeIcon } from "../graph/NodeIcon";
import { Button } from "../ui/Button";
import { Cards } from "../ui/Cards";
import { Dialog } from "../ui/Dialog";
import { count } from "../ui/format";
import { TextInput } from "../ui/Labelled";
import { Empty, Loaded, Page } from "../ui/Page";
import { type Base, useBases } from "./bases";

const TECHNIQUES = [
  {
    value: "high_quality",
    title: "By meaning",
    about: "Embeds each passage with a model, and finds those that are near.",
  },
  { value: "economy", title: "By words", about: "Needs no model." },
];

export function KnowledgePage() {
  const [creating, setCreating] = useState(false);
  const create = (
    <Button look="primary" icon={Plus} onClick={() => setCreating(true)}>
      New knowledge base
    </Button>
  );
  return (
    <Page title="Knowledge" about="Documents that apps and agents can search." actions={create}>
      <Loaded query={useBases()}>
        {(bases) =>
          bases.length ? (
            <div className="tiles">
              {bases.map((base) => (
                <Link key={base.id} href={`/knowledge/${base.id}`} className="card tile">
                  <div className="row">
                    <NodeIcon type="knowledge-retrieval" />
                    <strong className="clip">{base.name}</strong>
                  </div>
                  <div className="row">
                    <span className="badge">
                      {TECHNIQUES.find((one) => one.value === base.indexing_technique)?.title ?? "Empty"}
                    </span>
                    <small className="measures">{count(base.document_count, "document")}</small>
                  </div>
                </Link>
              ))}
            </div>
          ) : (
            <div className="card">
              <Empty icon={BookOpen} title="No knowledge bases">
                Make one, add documents to it, and choose it in a Knowledge node.
              </Empty>
            </div>
          )
        }
      </Loaded>
      {creating && <NewBase onClose={() => setCreating(false)} />}
    </Page>
  );
}

function NewBase({ onClose }: { onClose: () => void }) {
  const [, navigate] = useLocation();
  const [name, setName] = useState("");
  const [technique, setTechnique] = useState("high_quality");
  const create = async () =>
    navigate(`/knowledge/${(await post<Base>("/datasets", { name, indexing_technique: technique })).id}`);
  return (
    <Dialog title="New knowledge base" verb="Create" act={create} onClose={onClose}>
      <TextInput label="Name" required value={name} onChange={setName} />
      <Cards label="Search" choices={TECHNIQUES} value={technique} onChange={setTechnique} />
    </Dialog>
  );
}
