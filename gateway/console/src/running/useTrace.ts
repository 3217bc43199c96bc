import { EventSourceParserStream } from "eventsource-parser/stream";
import { useSyncExternalStore } from "react";
import { ApiError, path, send } from "../api/client";
import type { Followed } from "../api/events";
import { parse } from "../api/json";
import { Trace } from "./Trace";

const REDRAW_MS = 50;
const RECONNECT_MS = 1000;

export interface Following {
  trace: Trace;
  /** Why the stream is broken. Unless the run is refused, it is being opened again. */
  error: Error | null;
}

/** One stream of a run's events, for as long as anything shows it. After a break, it goes on from the last event. */
class Follower {
  snapshot: Following = { trace: new Trace(), error: null };
  readonly #listeners = new Set<() => void>();
  #stop = new AbortController();
  #after = "0";
  #timer = 0;

  constructor(readonly runId: string) {}

  subscribe = (listener: () => void) => {
    followers.set(this.runId, this);
    if (!this.#listeners.size && this.runId) {
      this.#stop = new AbortController();
      void this.#follow(this.#stop.signal);
    }
    this.#listeners.add(listener);
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size) return;
      this.#stop.abort();
      followers.delete(this.runId);
    };
  };

  async #follow(signal: AbortSignal) {
    while (!signal.aborted && !this.snapshot.trace.isOver) {
      try {
        await this.#read(signal);
      } catch (error) {
        if (signal.aborted) return;
        this.#announce(error as Error);
        if (error instanceof ApiError && error.status >= 400 && error.status < 500) return;
      }
      await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
    }
  }

  async #read(signal: AbortSignal) {
    const { body } = await send("GET", path`/runs/${this.runId}/events?after=${this.#after}`, undefined, { signal });
    const reader = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
    for (let next = await reader?.read(); next?.value && !signal.aborted; next = await reader?.read()) {
      this.snapshot.trace.take(parse<Followed>(next.value.data));
      this.#after = next.value.id ?? this.#after;
      this.#announce(null);
    }
  }

  #announce(error: Error | null) {
    this.snapshot.error = error;
    this.#timer ||= setTimeout(() => {
      this.#timer = 0;
      this.snapshot = { ...this.snapshot };
      for (const listener of this.#listeners) listener();
    }, REDRAW_MS);
  }
}

const followers = new Map<string, Follower>();

/** The trace changes in place. What this gives is new each time that it has. */
export function useTrace(runId = ""): Following {
  const follower = followers.get(runId) ?? new Follower(runId);
  followers.set(runId, follower);
  return useSyncExternalStore(follower.subscribe, () => follower.snapshot);
}
