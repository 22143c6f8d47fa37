import type { Report, Rule } from "../base/findings.ts";
import {
  asText,
  eachString,
  isObject,
  type Json,
  type JsonObject,
  own,
  type Path,
  quote,
} from "../base/json.ts";
import type { Tenant } from "./schema.ts";

export const UNFILLED: Rule = {
  id: "unfilled-placeholder",
  level: "error",
  structural: true,
  about:
    "An overlay has a placeholder that a tenant has no value for, or whose value does not fit its place in a URL.",
  fix: "Give the tenant that value under vars. In a URL, a value fills one DNS label or one path segment.",
};

/** Gives a placeholder's value, by the name that follows `tenant.` in it. */
export type Values = (name: string) => string | undefined;

export function valuesOf(id: string, { vars }: Tenant): Values {
  return (name) => (name === "id" ? id : name.startsWith("vars.") ? own(vars, name.slice(5)) : undefined);
}

/** The value that fills placeholders when an overlay is checked without a tenant. */
export const SAMPLE = "any-tenant-value";
export const SAMPLE_VALUES: Values = (name) => (/^(id|vars\..+)$/.test(name) ? SAMPLE : undefined);

const MARK = "{tenant.";
const PLACEHOLDER = /\{tenant\.([^{}\s]{1,80})\}/g;
const URL_OR_PLACEHOLDER = /(?<![a-z\d+.-])[a-z][a-z\d+.-]*:\/\/\S*|\{tenant\.[^{}\s]{1,80}\}/gi;
const DNS_LABEL = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/i;

export function hasPlaceholders(overlay: JsonObject): boolean {
  let found = false;
  eachString(overlay, (text) => {
    found ||= text.includes(MARK);
  });
  return found;
}

/** Fills an overlay's placeholders. A value is filled in once, so a placeholder inside a value stays text. */
export function filled(overlay: JsonObject, values: Values, at: Path, report: Report): JsonObject {
  const fill = (node: Json, path: Path): Json => {
    if (Array.isArray(node)) return node.map((item, i) => fill(item, [...path, i]));
    if (isObject(node))
      return Object.fromEntries(
        Object.entries(node).map(([key, child]) => [key, fill(child, [...path, key])]),
      );
    if (typeof node !== "string" || !node.includes(MARK)) return node;
    const fillPart = (part: string, isUrl: boolean): string =>
      part.replace(PLACEHOLDER, (placeholder, name: string, offset: number) => {
        const value = values(name);
        const fault = value === undefined ? "has no value" : isUrl && faultInUrl(part, offset, value);
        if (fault) report.add(UNFILLED, path, `${quote(placeholder)} ${fault}.`);
        return fault || value === undefined ? SAMPLE : isUrl ? encodeURIComponent(value) : value;
      });
    return isAddress(node, path.slice(at.length))
      ? fillPart(node, true)
      : node.replace(URL_OR_PLACEHOLDER, (part) => fillPart(part, !part.startsWith("{")));
  };
  return hasPlaceholders(overlay) ? (fill(overlay, at) as JsonObject) : overlay;
}

/**
 * Whether a text is an address. Its field's name says so or, in an extension's params, its being one word with a dot
 * or a slash.
 */
function isAddress(text: string, path: Path): boolean {
  if (/ur[il]$/i.test(asText(path.at(-1)))) return true;
  return path.includes("params") && !/\s/.test(text) && /[./]/.test(text.replace(PLACEHOLDER, ""));
}

/** If a value may not stand at `offset` in a URL, says why. */
function faultInUrl(url: string, offset: number, value: string): string | undefined {
  const [origin = ""] = /^([a-z][a-z\d+.-]*:\/\/)?[^/?#]*/i.exec(url) ?? [];
  if (offset >= origin.length)
    return /^\.*$|[/\\%;]/.test(value)
      ? "is in a URL, so its value may not be empty or only dots, or have a /, \\, % or ;"
      : undefined;
  // The end of a host says who owns it, so a tenant's value may never stand there.
  if (!/\}[a-z\d-]*(\.[a-z\d-]+){2,}(:\d+)?$/i.test(origin))
    return "could choose another's host. Put it in the path, or before a domain of your own, as in https://{tenant.id}.example.com";
  return DNS_LABEL.test(value)
    ? undefined
    : "is in a hostname, so its value must be up to 63 letters, digits and hyphens";
}
