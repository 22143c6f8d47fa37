import type { Json } from "../base/json.ts";
import { isObject } from "../base/json.ts";
import { basePath, isUnder, parseUrl, withoutSlash } from "./urls.ts";

/** Moves each URL of a card that lies under one of `from` to the same place under `to`. Params and extension URIs stay. */
export function moveUrls<T extends Json>(value: T, from: readonly string[], to: string): T {
  if (from.length === 0) return value;
  // `to` may itself lie under one of `from`, and a URL that is there already must not move again.
  const bases = [to, ...from].map((base) => new URL(base)).sort((a, b) => b.href.length - a.href.length);
  const move = (node: Json, key: string): Json => {
    if (Array.isArray(node)) return node.map((item) => move(item, key));
    if (isObject(node) && key !== "params" && key !== "scopes") {
      return Object.fromEntries(Object.entries(node).map(([name, child]) => [name, move(child, name)]));
    }
    const url = typeof node === "string" && /url$/i.test(key) ? parseUrl(node) : undefined;
    const base = url && bases.find((each) => isUnder(url, each));
    if (!base || withoutSlash(base) === to) return node;
    return to + url.pathname.slice(basePath(base).length) + url.search + url.hash;
  };
  return move(value, "") as T;
}
