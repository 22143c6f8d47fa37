import type { KeyState } from "../keys/ring.ts";
import { DEFAULT_AGENT } from "../tenants/site.ts";

export const PUBLICATION_FORMAT = 1;

/** The one key that cardseal keeps in KV. */
export const FALLBACK_KEY = "publication";

export interface Document {
  body: string;
  etag: string;
  /** For Last-Modified, which counts whole seconds: no two versions of a document share one. */
  modifiedAt: number;
}

/** Everything public, signed once. KV holds all of it, and an isolate the documents that it has been asked for. */
export interface Publication {
  /** Rises whenever any document changes. */
  revision: number;
  expiresAt: number;
  maxAge: number;
  /** By name: `jwks`, `keyHistory`, `catalog`, `trust`, and those of `cardNames`. */
  documents: Record<string, Document>;
}

/** In a copy that was written before each document had its own `modifiedAt`, the copy's stands for all. */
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
  /** When it entered the JWKS. */
  from: string;
  signsFrom: string | null;
  /** When it left the JWKS. */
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

/** The agent whose v1.0 card a document is, if it is one. */
export function agentOfCard(name: string): string | undefined {
  return name === "card" ? DEFAULT_AGENT : /^card\/(.+)/.exec(name)?.[1];
}
