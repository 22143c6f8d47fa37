import type { Role } from "../base/roles.ts";
import type { KeyMaterial, Period } from "../keys/ring.ts";
import type { CredentialName } from "../tenants/credentials.ts";
import type { Listing } from "../tenants/directory.ts";
import type { KeyHistoryEntry, Publication } from "./publication.ts";

/** All that an isolate asks of the object on behalf of callers, in one call. */
export interface Question {
  /** The revisions of the publication and of the tenants that the isolate has. The first is 0 if it wants a further document. */
  publication: number;
  tenants: number;
  /** As JSON, the ETag that it has for each document that it wants, or "". It is read only if `publication` is behind. */
  documents: string;
  /** The fingerprints of its master keys, so that it can open the signing keys while a new one is rolled out. */
  masterKeys: string[];
  /** One list of names for each waiting caller. */
  lookups: string[][];
  /** The credentials that those callers presented. */
  used: CredentialName[];
}

/** Everything in it is true of one moment. */
export interface Answer {
  /** Only if the isolate's is another. It has the wanted documents that have changed, and names those that are gone. */
  publication?: (Publication & { gone: string[] }) | undefined;
  /** The keys that sign in this period, sealed. Absent if the object's master key does not open them. */
  signing?: { period: Period; keys: KeyMaterial[] } | undefined;
  tenants: number;
  /** The names whose tenants have changed since the isolate's revision. Absent if it is too far behind to tell. */
  changed?: string[] | undefined;
  /** How many of the lookups this answers. The rest did not fit, and must be asked again. */
  answered: number;
  listings: Listing[];
  revoked: string[];
  /** For each name that is `KID_PREFIX` and a key's id. */
  keys: KeyHistoryEntry[];
  /** For each name that is `ADMIN_PREFIX` and the digest of a named admin token. */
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
