import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { post } from "../api/client";
import { Button } from "../ui/Button";
import { Failure } from "../ui/Notice";

interface Found {
  score: number | null;
  segment: { id: string; content: string; document: { name: string } };
}

/** Shows what a query would retrieve. */
export function Search({ route }: { route: string }) {
  const [query, setQuery] = useState("");
  const searching = useMutation({ mutationFn: () => post<{ records: Found[] }>(`${route}/retrieve`, { query }) });
  return (
    <section className="stack" aria-label="Try a search">
      <header className="row">
        <h2>Try a search</h2>
      </header>
      <form
        className="row"
        onSubmit={(event) => {
          event.preventDefault();
          searching.mutate();
        }}
      >
        <input
          aria-label="Query"
          placeholder="What would someone ask?"
          required
          value={query}
          onChange={(event) => setQuery(event.target.value)}
        />
        <Button type="submit" busy={searching.isPending}>
          Search
        </Button>
      </form>
      <Failure error={searching.error} />
      {searching.data?.records.length === 0 && <p className="muted">No passage matches.</p>}
      {searching.data?.records.map(({ score, segment }) => (
        <article key={segment.id} className="card stack tight padded">
          <div className="row">
            <strong className="grow clip">{segment.document.name}</strong>
            {score !== null && <span className="badge">Score {score.toFixed(2)}</span>}
          </div>
          <p className="passage">{segment.content}</p>
        </article>
      ))}
    </section>
  );
}
