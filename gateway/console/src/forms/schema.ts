/** JSON Schema, as far as forms need it. The engine's editing/palette.yaml describes the hints. */
import { createContext } from "react";
import { asData, type Data, isData, isNumber } from "../api/json";
import type { Variable } from "../graph/variables";

export interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  anyOf?: Schema[];
  type?: string;
  format?: string;
  title?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  minimum?: number;
  maximum?: number;
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
  "x-new"?: unknown;
  "x-when"?: Record<string, unknown[]>;
  "x-first"?: true;
  "x-more"?: boolean;
  "x-formerly-in"?: string;
  "x-inside"?: boolean;
  "x-type-of"?: string;
  "x-labels"?: string[];
  /** It may be null. Set by `resolve`. */
  optional?: boolean;
}

export interface FieldProps {
  label: string;
  schema: Schema;
  value: unknown;
  /** With undefined, the field is taken out. */
  onChange: (value: unknown) => void;
  required?: boolean;
  /** The object that holds the value. */
  beside?: Data;
}

export const Definitions = createContext<Record<string, Schema>>({});

/** The variables that the form's node can read. */
export const Variables = createContext<(inside?: boolean) => Variable[]>(() => []);

export function resolve({ $ref, anyOf, ...own }: Schema, definitions: Record<string, Schema>): Schema {
  if ($ref)
    return { ...resolve(definitions[$ref.replace("#/$defs/", "")] ?? {}, definitions), title: undefined, ...own };
  if (!anyOf) return own;
  const optional = anyOf.some((one) => one.type === "null");
  return { ...resolve(anyOf.find((one) => one.type !== "null") ?? {}, definitions), optional, ...own };
}

/** Whether a control for the schema can show the value. */
export function fits({ type }: Schema, value: unknown) {
  if (value == null || value === "") return true;
  if (type === "array") return Array.isArray(value);
  if (type === "object") return isData(value);
  return type === "boolean" ? typeof value === "boolean" : typeof value !== "object" || isNumber(value);
}

const random = (bytes: number) =>
  [...crypto.getRandomValues(new Uint8Array(bytes))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** A copy, in which `$id` is one new UUID throughout, and `$name` a new name. */
export function fresh(
  value: unknown,
  id = random(16).replace(/(.{8})(.{4}).(.{3}).(.{3})/, "$1-$2-4$3-a$4-"),
): unknown {
  if (Array.isArray(value)) return value.map((item) => fresh(item, id));
  if (isData(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fresh(item, id)]));
  return value === "$id" ? id : value === "$name" ? `name_${id.slice(0, 4)}` : value;
}

/** The value of a new item. */
export const blankOf = (schema: Schema, definitions: Record<string, Schema>) => fresh(blank(schema, definitions));

function blank(given: Schema, definitions: Record<string, Schema>): unknown {
  const schema = resolve(given, definitions);
  if ("x-new" in schema) return schema["x-new"];
  if (schema.format === "selector") return [];
  if (schema.properties) {
    const fields = Object.entries(schema.properties).filter(([, field]) => {
      const { optional, format } = resolve(field, definitions);
      return "x-new" in field || !(optional || format === "hidden");
    });
    return Object.fromEntries(fields.map(([name, field]) => [name, blank(field, definitions)]));
  }
  const empty: Data = { array: [], object: {}, boolean: false, number: 0, integer: 0 };
  return schema.default ?? schema.enum?.[0] ?? empty[schema.type ?? ""] ?? "";
}

/** The same object, with one field set in its place, or taken out. */
export function withField(object: unknown, name: string, value: unknown): Data {
  const changed = { ...asData(object), [name]: value };
  if (value === undefined) delete changed[name];
  return changed;
}
