import { useQuery } from "@tanstack/react-query";
import { call } from "../api/client";

export interface Base {
  id: string;
  name: string;
  description: string | null;
  document_count: number;
  indexing_technique: string | null;
}

/** Every page of one of Dify's lists. */
export async function everyPage<T>(route: string) {
  const all: T[] = [];
  for (let page = 1; ; page++) {
    const { data, has_more } = await call<{ data: T[]; has_more: boolean }>("GET", `${route}?limit=100&page=${page}`);
    all.push(...data);
    if (!has_more) return all;
  }
}

export const useBases = () => useQuery({ queryKey: ["/datasets"], queryFn: () => everyPage<Base>("/datasets") });
