import { CARD_CALLS } from "../../card/calls.ts";
import type { Generation } from "../../card/hybrid.ts";
import { PathSet, plainPath } from "../../card/paths.ts";
import { WELL_KNOWN } from "../../card/urls.ts";
import type { Agent } from "../../tenants/site.ts";

/** What a path asks for. `tenant` is the `{tenant}` segment in it, or "". */
export type CardPath =
  | { kind: "public" }
  | { kind: "extended"; generation: Generation; tenant: string }
  /** The address of a card, but under no interface of ours. */
  | { kind: "stray" };

/** How a card's address ends, and the generation of the extended card that it asks for. */
const ENDINGS: [plain: string, generation?: Generation][] = [
  [plainPath(WELL_KNOWN.card)],
  [plainPath(WELL_KNOWN.olderCard)],
  [plainPath(CARD_CALLS["1.0"].path), "1.0"],
  [plainPath(CARD_CALLS["0.3"].path), "0.3"],
  [plainPath("/agent/authenticatedExtendedCard"), "0.3"],
];

/** Decodes a path segment. It returns undefined if the segment is not percent-encoded UTF-8. */
export function decodeSegment(segment: string): string | undefined {
  try {
    return decodeURIComponent(segment);
  } catch {
    return undefined;
  }
}

/** Knows every address of a card, however it is spelled, so that the origin's own card never answers there. */
export class CardPaths {
  readonly #rest: PathSet;
  readonly #rpc: PathSet;

  constructor({ rest, rpc }: Agent["routes"]) {
    this.#rest = new PathSet(rest);
    this.#rpc = new PathSet(rpc);
  }

  card(method: string, path: string, plain: string): CardPath | undefined {
    const [ending, generation] = ENDINGS.find(([each]) => plain.endsWith(each)) ?? [];
    if (ending === undefined) return undefined;
    if (!generation) {
      const prefix = plain.slice(0, 1 - ending.length);
      return { kind: this.#rest.has(prefix) || this.#rpc.has(prefix) ? "public" : "stray" };
    }
    // A tenant's id may hold an escaped slash, so here the path is cut into segments as it is written.
    const tenant = tenantIn(
      path
        .split("/")
        .filter(Boolean)
        .slice(0, 2 - ending.split("/").length),
      this.#rest,
    );
    // Unlike the other endings, /v1/card could belong to any API.
    if (ending === "/v1/card/" && (tenant === undefined || !/^(GET|HEAD|OPTIONS)$/.test(method)))
      return undefined;
    return tenant === undefined ? { kind: "stray" } : { kind: "extended", generation, tenant };
  }

  /** If the path is that of a JSON-RPC interface, returns its `{tenant}` segment, or "" if it has none. */
  rpc(path: string, plain: string): string | undefined {
    return this.#rpc.has(plain) ? "" : tenantIn(path.split("/").filter(Boolean), this.#rpc);
  }
}

function tenantIn(segments: readonly string[], interfaces: PathSet): string | undefined {
  if (interfaces.has(plainPath(segments.join("/")))) return "";
  const last = segments.at(-1) ?? "";
  return interfaces.has(plainPath(segments.slice(0, -1).join("/")))
    ? (decodeSegment(last) ?? last)
    : undefined;
}
