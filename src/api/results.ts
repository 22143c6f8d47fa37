import * as z from "zod";
import { ROLES } from "../base/roles.ts";
import { ALGORITHMS, KEY_STATES } from "../keys/ring.ts";
import { rootSchema, tufKeySchema } from "../signing/root.ts";
import { tenantSchema } from "../tenants/schema.ts";
import type { OperationName } from "./operations.ts";

const time = z.iso.datetime();
const count = z.number().int();
const next = z.string().nullable().describe("The cursor of the next page.");
const object = z.record(z.string(), z.unknown());

export const findingSchema = z.object({
  rule: z.string(),
  level: z.enum(["error", "warning", "note"]),
  path: z.array(z.union([z.string(), count])).readonly(),
  message: z.string(),
  fix: z.string(),
  sensitive: z.literal(true).optional(),
});

const keyList = z.object({
  keys: z.array(
    z.object({
      kid: z.string(),
      state: z.enum(KEY_STATES),
      alg: z.enum(ALGORITHMS),
      signing: z.boolean(),
      createdAt: time,
      readyAt: time.describe("From then on, every verifier's cached JWKS has it."),
      activatedAt: time.nullable(),
      rotatedAt: time.nullable(),
      cosignUntil: time.nullable(),
      signedUntil: time.nullable().describe("When its last signature expires."),
      endedAt: time.nullable().describe("When it left the JWKS."),
      revokedAt: time.nullable(),
      reason: z.string().nullable(),
      jwk: object,
    }),
  ),
  next,
  now: time,
  nextRotation: time,
  cachedUntil: time.describe(
    "Until then, a caching verifier may hold the keys as they were before the last change.",
  ),
  fallbackPending: z.boolean().describe("Whether KV still has an older publication."),
  needsNewRoot: z.boolean().describe("Whether pinned customers fail until a new root names the online key."),
});

const trust = z.object({ site: z.string(), onlineKey: tufKeySchema, roots: z.array(rootSchema) });

const auditEntry = z.object({ at: time, actor: z.string(), action: z.string(), detail: object });
const problems = z.array(z.object({ code: z.string(), message: z.string() }));
const adminToken = z.object({
  name: z.string(),
  role: z.enum(ROLES),
  createdAt: time,
  createdBy: z.string(),
  expiresAt: time.nullable(),
});

const applied = z.object({
  created: count,
  updated: count,
  unchanged: count,
  deleted: count,
  revokedKeysSkipped: count,
  accessChanges: z
    .array(z.object({ id: z.string(), change: z.string() }))
    .describe("What takes access away, or gives it back."),
  revision: count,
});

/** Whether a tenant was served at one time, and with which card. */
const standing = z.object({
  state: z.enum(["served", "suspended", "deleted", "absent", "broken", "unknown"]),
  profiles: z.array(z.string()),
  digest: z.string().nullable().describe("Of the v1.0 card, as in the log and in card#S256."),
  byToken: z
    .array(z.object({ profile: z.string(), scope: z.string().optional(), claims: object.optional() }))
    .describe("The further profiles that a caller's token could choose."),
});

/** What each operation answers. Only types and the OpenAPI document use these: the Worker does not load them. */
export const RESULTS = {
  status: z.object({
    healthy: z.boolean(),
    problems,
    warnings: problems.describe("What will soon go wrong. They leave it healthy."),
    format: count,
    publication: z.object({ revision: count, issuedAt: time, expiresAt: time }).nullable(),
    activeKey: z.string().nullable(),
    nextRotation: time.nullable(),
    root: z.object({ version: count, expiresAt: time }).nullable().describe("The last root of trust."),
    masterKeys: z.object({
      inUse: z.string().nullable(),
      removable: z.array(z.string()).describe("Older master keys that no stored key needs."),
    }),
    fallbackPending: z.boolean(),
    tenants: z.object({
      configured: count,
      stored: count,
      checked: z
        .boolean()
        .describe("Whether every stored tenant has been tried on this config. Each call checks more."),
      broken: z.array(z.object({ id: z.string(), message: z.string() })),
    }),
  }),
  audit: z.object({
    entries: z.array(auditEntry),
    next,
  }),
  history: z.object({
    history: z.array(
      z.object({
        from: time,
        until: time.nullable(),
        version: z.string(),
        digest: z.string(),
        kids: z.array(z.string()),
      }),
    ),
    next,
  }),
  cardAt: object,
  listKeys: keyList,
  rotate: keyList,
  revokeAll: keyList,
  revoke: keyList,
  getTrust: trust,
  addRoots: trust,
  listTenants: z.object({
    tenants: z.array(z.object({ id: z.string(), source: z.enum(["config", "store"]), tenant: tenantSchema })),
    next,
  }),
  applyTenants: applied.extend({
    warnings: z.array(findingSchema),
    subjectScheme: z
      .string()
      .nullable()
      .describe("The scheme under which a tenant's id is its default subject."),
  }),
  revertTenants: applied.extend({
    skipped: z
      .array(z.object({ id: z.string(), reason: z.string() }))
      .describe("The tenants that cannot be put back, and stay as they are."),
    next,
  }),
  patchTenant: tenantSchema,
  tenantUse: z.object({
    since: time.describe("This store knows of no use before then."),
    credentials: z.array(
      z.object({ credential: z.string(), scheme: z.string(), lastUsed: z.iso.date().nullable() }),
    ),
  }),
  tenantAudit: z.object({ entries: z.array(auditEntry), next }),
  tenantHistory: z.object({
    history: z.array(
      standing.extend({
        from: time,
        until: time.nullable(),
        changes: z.array(z.string()).describe("From the card before it."),
      }),
    ),
    next,
  }),
  tenantCardAt: standing.extend({ card: object.nullable() }),
  listTokens: z.object({ tokens: z.array(adminToken) }),
  createToken: adminToken.extend({ token: z.string() }),
  revokeToken: z.object({ revoked: z.string() }),
  deployed: object,
  getTenant: tenantSchema,
  putTenant: tenantSchema,
  deleteTenant: z.object({ deleted: z.string() }),
  tenantCard: object,
  addApiKey: tenantSchema,
  revokeApiKey: z.object({ revoked: z.string() }),
  lookUp: z.object({
    listings: z.array(
      z.object({ id: z.string(), state: z.enum(["living", "deleted", "released"]), tenant: tenantSchema }),
    ),
    revoked: z.array(z.string()).describe("The digests of those that are revoked API keys."),
  }),
  backup: z.object({ format: count, part: z.string(), next }),
  restore: z.object({
    backup: z.string(),
    index: count,
    last: z.boolean(),
    table: z.string(),
    rows: count,
    counts: z.object({ restored: count, kept: count, skipped: count, same: count }),
    notes: z.array(
      z.object({ outcome: z.enum(["restored", "kept", "skipped", "warning"]), message: z.string() }),
    ),
  }),
} satisfies Record<OperationName, z.core.$ZodType>;

export type Result<Name extends OperationName> = z.output<(typeof RESULTS)[Name]>;
export type KeyList = Result<"listKeys">;
