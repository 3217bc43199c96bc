import type { UseQueryResult } from "@tanstack/react-query";
import { CloudOff, LoaderCircle, type LucideIcon, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError } from "../api/client";
import { Button } from "./Button";

export function Page(props: { title: string; about: string; actions?: ReactNode; children: ReactNode }) {
  return (
    <div className="scroll">
      <title>{`${props.title} · Tailrace`}</title>
      <div className="page">
        <header className="page-header">
          <div className="grow">
            <h1>{props.title}</h1>
            <p className="muted">{props.about}</p>
          </div>
          {props.actions}
        </header>
        {props.children}
      </div>
    </div>
  );
}

export function Empty(props: { icon: LucideIcon; title: string; children?: ReactNode; action?: ReactNode }) {
  return (
    <div className="empty">
      <span className="empty-icon">
        <props.icon />
      </span>
      <h2>{props.title}</h2>
      {props.children && <p className="muted">{props.children}</p>}
      {props.action}
    </div>
  );
}

export const Loading = () => (
  <div className="empty loading" role="progressbar" aria-label="Loading">
    <LoaderCircle className="spin" />
  </div>
);

export function Unloaded({ error, retry }: { error: Error; retry?: () => void }) {
  const isMissing = error instanceof ApiError && error.status === 404;
  return (
    <Empty
      icon={isMissing ? SearchX : CloudOff}
      title={isMissing ? "Not found" : "This could not be loaded"}
      action={retry && !isMissing && <Button onClick={retry}>Try again</Button>}
    >
      {error.message}
    </Empty>
  );
}

type Query<T> = Pick<UseQueryResult<T>, "data" | "error"> & { refetch: () => unknown };

export function Loaded<T>({ query, children }: { query: Query<T>; children: (data: T) => ReactNode }) {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <Unloaded error={query.error} retry={() => query.refetch()} /> : <Loading />;
}
