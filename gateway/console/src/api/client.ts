import { asData, asText, parse, stringify } from "./json";
import { setSession, useSession } from "./session";

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status = 0,
    readonly code = "",
  ) {
    super(message);
  }
}

interface Options {
  /** In place of the session. */
  token?: string;
  signal?: AbortSignal;
}

/** A path, with each inserted value escaped. */
export const path = (parts: TemplateStringsArray, ...values: (string | number)[]) =>
  String.raw(parts, ...values.map(encodeURIComponent));

export async function send(method: string, route: string, body?: unknown, { token, signal }: Options = {}) {
  const isJson = body !== undefined && !(body instanceof Blob || body instanceof FormData);
  const bearer = token ?? useSession.getState();
  const response = await fetch(`/admin/v1${route}`, {
    method,
    signal,
    cache: "no-store",
    body: isJson ? stringify(body) : body,
    headers: {
      Authorization: `Bearer ${bearer}`,
      ...(isJson && { "Content-Type": "application/json" }),
    },
  }).catch(() => {
    throw new ApiError("The server cannot be reached. Is Tailrace running?");
  });
  if (response.ok) return response;
  if (response.status === 401 && bearer === useSession.getState()) setSession(null);
  const { message, code } = asData(await response.json().catch(() => null));
  throw new ApiError(asText(message) || `The server answered ${response.status}.`, response.status, asText(code));
}

export async function call<T>(method: string, route: string, body?: unknown, options?: Options): Promise<T> {
  return parse<T>((await (await send(method, route, body, options)).text()) || "null");
}

export const post = <T>(route: string, body?: unknown, options?: Options) => call<T>("POST", route, body, options);
