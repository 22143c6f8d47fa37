import type { KeyState } from "../keys/ring.ts";
import { DEFAULT_AGENT } from "../tenants/site.ts";

export const PUBLICATION_FORMAT = 1;

/** The one key that cardseal keeps in KV. */
export const FALLBACK_KEY = "publication";

export interface Document {
  body: string;
  etag: string;
  /** The time for Last-Modified. That header counts whole seconds, so no two versions of a document get the same second. */
  modifiedAt: number;
}

/**
 * All public documents, signed once for every location. KV holds all of them, and an isolate only those that it has
 * been asked for.
 */
export interface Publication {
  /** Rises whenever any document changes. */
  revision: number;
  expiresAt: number;
  maxAge: number;
  /** The documents by name: `jwks`, `keyHistory`, `catalog`, `trust`, and the names that `cardNames` gives. */
  documents: Record<string, Document>;
}

/**
 * The publication as KV holds it. In a copy that 0.1.0 wrote, documents have no `modifiedAt`, and the copy's own
 * applies to all.
 */
export interface FallbackCopy extends Publication {
  format: typeof PUBLICATION_FORMAT;
  modifiedAt: number;
}

/** The names of an agent's two documents. It has a hybrid only if it has a 0.x interface. */
export function cardNames(agent: string): [card: string, hybrid: string] {
  return agent === DEFAULT_AGENT ? ["card", "hybrid"] : [`card/${agent}`, `hybrid/${agent}`];
}

/** One entry of /.well-known/agent-card-keys.json. It has no key material, so it cannot serve as a `jku`. */
export interface KeyHistoryEntry {
  kid: string;
  alg: string;
  state: KeyState;
  /** When the key entered the JWKS. */
  from: string;
  signsFrom: string | null;
  /** When the key left the JWKS. */
  until: string | null;
  revokedAt: string | null;
  reason: string | null;
}

export interface KeyHistory {
  history: KeyHistoryEntry[];
  /** Set if the site has a root of trust, which customers can pin in place of the keys. */
  hasRoot?: true;
  /** Set if older keys are left out. `?kid=` asks for one of them. */
  more?: true;
}

/** If `name` names an agent's v1.0 card, returns that agent's name. */
export function agentOfCard(name: string): string | undefined {
  return name === "card" ? DEFAULT_AGENT : /^card\/(.+)/.exec(name)?.[1];
}
