import { MutationCache, QueryClient, useMutation, useQuery } from "@tanstack/react-query";
import { toast } from "../ui/Toasts";
import { call } from "./client";
import type { App, Palette, Source } from "./types";

export const queryClient: QueryClient = new QueryClient({
  // The server is often on this machine, where it can be reached even if the browser is offline.
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
  mutationCache: new MutationCache({ onSuccess: () => void queryClient.invalidateQueries() }),
});

export const getting = <T>(route: string) => ({ queryKey: [route], queryFn: () => call<T>("GET", route) });

export const useGet = <T>(route: string) => useQuery(getting<T>(route));

export const useApps = () => useGet<{ apps: App[] }>("/apps");

export const useSources = () => useGet<{ sources: Source[] }>("/tools");

export const usePalette = () => useQuery({ ...getting<Palette>("/palette"), staleTime: "static" });

/** What a button does. A failure is shown as a toast. */
export const useAction = <T = void>(act: (given: T) => Promise<unknown>) =>
  useMutation({ mutationFn: act, onError: (error) => toast(error.message, "danger") });
