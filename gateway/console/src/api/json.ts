/** JSON that comes back as it was: large integers, `1.0`, and the order of keys, all of which JavaScript would change. */

export type Data = Record<string, unknown>;

declare global {
  interface JSON {
    rawJSON(text: string): object;
  }
}

/** A number that JavaScript would write in another way. */
class Exact extends Number {
  readonly #text: string;

  constructor(text: string) {
    super(text);
    this.#text = text;
  }

  override toString() {
    return this.#text;
  }

  toJSON() {
    return JSON.rawJSON(this.#text);
  }
}

// An object sorts keys that are digits, and __proto__ is no plain key. While parsed, those begin with an invisible mark.
const MARK = "\u2060";
const SPECIAL_KEY = /([{,]\s*")(\u2060*(?:\d+|__proto__)"\s*:)/g;
const MARKED_KEY = /([{,]\s*")\u2060(\u2060*(?:\d+|__proto__)"\s*:)/g;

export const keyFor = (name: string) => (/^\u2060*(\d+|__proto__)$/.test(name) ? MARK + name : name);
export const nameOf = (key: string) => key.replace(/^\u2060(?=\u2060*(\d+|__proto__)$)/, "");

export function parse<T = unknown>(text: string): T {
  return JSON.parse(text.replace(SPECIAL_KEY, `$1${MARK}$2`), (_, value, context?: { source: string }) =>
    typeof value === "number" && context && String(value) !== context.source ? new Exact(context.source) : value,
  );
}

export function stringify(value: unknown, indent?: number): string {
  return JSON.stringify(value ?? null, null, indent).replace(MARKED_KEY, "$1$2");
}

export const isNumber = (value: unknown) => typeof value === "number" || value instanceof Exact;

export const isData = (value: unknown): value is Data =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);

// A file may hold anything anywhere, and these read it all the same.
export const asData = (value: unknown): Data => (isData(value) ? value : {});
export const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const asRows = (value: unknown): Data[] => asList(value).filter(isData);
export const asText = (value: unknown): string =>
  typeof value === "string" ? value : value == null ? "" : stringify(value);
