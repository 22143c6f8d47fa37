import { CARD_CALLS } from "../card/calls.ts";
import type { Generation } from "../card/hybrid.ts";
import { isObject, type Json } from "../card/json.ts";
import { entriesAt } from "../card/overlay.ts";
import { parseUrl } from "../card/urls.ts";
import { basePathOf, type Config, overlaysOf } from "../config/config.ts";

/** A path that leads to an interface, and the `{tenant}` segment in it, still percent-encoded. */
export interface Routed {
  segment: string;
}

const trimmed = (path: string): string => (path.endsWith("/") ? path.slice(0, -1) : path);

/** Knows the paths at which clients ask for the extended card, on whichever host they reach the Worker. */
export class CardPaths {
  readonly #rest: Set<string>;
  readonly #rpc = new Set<string>();

  constructor(config: Config) {
    this.#rest = new Set([basePathOf(config)]);
    const cards: Json[] = [config.card, ...overlaysOf(config).map(([, overlay]) => overlay)];
    for (const entry of cards.flatMap((card) => entriesAt(card, ["supportedInterfaces"])).filter(isObject)) {
      const url = typeof entry.url === "string" ? parseUrl(entry.url) : undefined;
      if (url && entry.protocolBinding === "JSONRPC") this.#rpc.add(trimmed(url.pathname));
      if (url && entry.protocolBinding === "HTTP+JSON") this.#rest.add(trimmed(url.pathname));
    }
  }

  rest(path: string): (Routed & { generation: Generation }) | undefined {
    const whole = trimmed(path);
    for (const generation of ["1.0", "0.3"] as const) {
      const { path: suffix } = CARD_CALLS[generation];
      const routed = whole.endsWith(suffix) ? match(this.#rest, whole.slice(0, -suffix.length)) : undefined;
      if (routed) return { ...routed, generation };
    }
    return undefined;
  }

  rpc(path: string): Routed | undefined {
    return match(this.#rpc, trimmed(path));
  }
}

function match(interfaces: ReadonlySet<string>, path: string): Routed | undefined {
  if (interfaces.has(path)) return { segment: "" };
  const cut = path.lastIndexOf("/");
  return cut >= 0 && interfaces.has(path.slice(0, cut)) ? { segment: path.slice(cut + 1) } : undefined;
}

/** Undefined if it is not percent-encoded UTF-8. */
export function decodeSegment(segment: string): string | undefined {
  try {
    return decodeURIComponent(segment);
  } catch {
    return undefined;
  }
}
