import type { Role } from "../base/roles.ts";
import type { KeyMaterial, Period } from "../keys/ring.ts";
import type { CredentialName } from "../tenants/credentials.ts";
import type { Listing } from "../tenants/directory.ts";
import type { KeyHistoryEntry, Publication } from "./publication.ts";

/** All that an isolate asks of the object on behalf of callers, in one call. */
export interface Question {
  /**
   * The revisions of the publication and of the tenants that the isolate has. `publication` is 0 if the isolate wants
   * a document that it lacks.
   */
  publication: number;
  tenants: number;
  /**
   * A JSON map from each document that the isolate wants to the ETag that it has, or "". The object reads it only if
   * `publication` is behind.
   */
  documents: string;
  /**
   * The fingerprints of the isolate's master keys. The object seals the signing keys under one of them, which matters
   * while a new master key is rolled out.
   */
  masterKeys: string[];
  /** One list of names for each waiting caller. */
  lookups: string[][];
  /** The credentials that those callers presented. */
  used: CredentialName[];
}

/** The object's answer to a `Question`. All of it describes the store at one moment. */
export interface Answer {
  /**
   * Set only if the isolate has another revision. It holds the wanted documents that have changed, and names those
   * that are gone.
   */
  publication?: (Publication & { gone: string[] }) | undefined;
  /** The keys that sign in this period, sealed. Absent if the object's master key does not open them. */
  signing?: { period: Period; keys: KeyMaterial[] } | undefined;
  tenants: number;
  /** The names whose tenants have changed since the isolate's revision. Absent if it is too far behind to tell. */
  changed?: string[] | undefined;
  /** How many of the lookups are answered. The others did not fit, and the isolate must ask them again. */
  answered: number;
  listings: Listing[];
  revoked: string[];
  /** The keys that were looked up as `KID_PREFIX` and a key's id. */
  keys: KeyHistoryEntry[];
  /** The named admin tokens that were looked up as `ADMIN_PREFIX` and a token's digest. */
  operators: {
    digest: string;
    name: string;
    role: Role;
    expiresAt: number | null;
    revokedAt: number | null;
  }[];
}

export const KID_PREFIX = "kid:";
export const ADMIN_PREFIX = "admin:";
