import * as z from "zod/mini";
import { LIMITS } from "../base/limits.ts";
import { ROLES, type Role } from "../base/roles.ts";
import { described, filledIn, optional, orElse, strict } from "../base/schemas.ts";
import { rootSchema } from "../signing/root.ts";
import {
  agentNameSchema,
  apiKeySchema,
  tenantIdSchema,
  tenantSchema,
  text,
  timeSchema,
} from "../tenants/schema.ts";

export interface Operation {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** The operation's path, below the admin prefix. */
  path: string;
  /** The lowest role that may call the operation, and the lowest for a dry run if that differs. */
  role: Role;
  dryRunRole?: Role;
  summary: string;
  /** The parameters that come from the path and the query. */
  params: z.ZodMiniObject;
  body?: z.ZodMiniType;
  /** Whether the operation honours If-Match. */
  conditional?: true;
}

export const MAX_BATCH = 1000;

const none = strict({});
const flag = z.pipe(
  orElse(z.enum(["true", "false"]), "false"),
  z.transform((value) => value === "true"),
);
const cursor = optional(text.check(z.maxLength(1024)), "The `next` of the page before.");
const limit = orElse(z.coerce.number().check(z.int(), z.gte(1), z.lte(MAX_BATCH)), 100);
const page = strict({ cursor, limit });
const agent = optional(agentNameSchema, "Default: the agent of the top-level card, or the only agent.");
const checkedAt = optional(
  z.coerce.number().check(z.int()),
  "The `revision` of a dry run. 412 if a tenant whose access would change was written since.",
);
const tokenName = z
  .string()
  .check(
    z.regex(
      /^\w[\w.@-]{0,63}$/,
      "up to 64 ASCII letters, digits and _ . @ -, starting with a letter or a digit",
    ),
  );
/** The store parses each entry, and not the Worker, so that one answer can list the faults of all entries. */
const entries = (what: string): z.ZodMiniType<{ id: string; tenant?: unknown }[]> =>
  orElse(
    z.array(strict({ id: z.string(), tenant: optional(z.unknown(), what) })).check(z.maxLength(MAX_BATCH)),
    [],
  );
const tenant = strict({ id: tenantIdSchema });
const revocation = filledIn(
  strict({
    reason: orElse(text.check(z.maxLength(200)), "unspecified", "Shown in the public key history."),
  }),
  {},
);

/** The admin API. The Worker's router, the store's handlers, the CLI and the OpenAPI document come from this. */
export const OPERATIONS = {
  status: {
    method: "GET",
    path: "/status",
    role: "read",
    summary: "Health, and the cause of anything wrong",
    params: none,
  },
  audit: {
    method: "GET",
    path: "/audit",
    role: "read",
    summary: "Who changed what, newest first",
    params: page,
  },
  history: {
    method: "GET",
    path: "/history",
    role: "read",
    summary: "Each distinct public card and its keys, newest first",
    params: strict({ agent, cursor, limit }),
  },
  cardAt: {
    method: "GET",
    path: "/history/card",
    role: "read",
    summary: "The signed public card that was served at a time",
    params: strict({ agent, at: timeSchema }),
  },
  listKeys: {
    method: "GET",
    path: "/keys",
    role: "read",
    summary: "The key ring, oldest first; keys that ended long ago are on later pages",
    params: strict({ cursor }),
  },
  rotate: {
    method: "POST",
    path: "/keys/rotate",
    role: "admin",
    summary: "Make the next key active; 409 while verifiers may not have it yet",
    params: strict({ force: flag }),
    conditional: true,
  },
  revokeAll: {
    method: "POST",
    path: "/keys/revoke-all",
    role: "admin",
    summary: "Revoke and replace every published key; works without the old master key",
    params: none,
    body: revocation,
    conditional: true,
  },
  revoke: {
    method: "POST",
    path: "/keys/:kid/revoke",
    role: "admin",
    summary: "Revoke one key, for good",
    params: strict({ kid: text }),
    body: revocation,
    conditional: true,
  },
  getTrust: {
    method: "GET",
    path: "/trust",
    role: "read",
    summary: "The roots of trust, and the online key that the next one must name",
    params: none,
  },
  addRoots: {
    method: "POST",
    path: "/trust/roots",
    role: "admin",
    summary: "Publish further roots; each must be signed by a key of the one before",
    params: none,
    body: strict({
      roots: z.array(rootSchema).check(z.minLength(1), z.maxLength(LIMITS.roots)),
      startOver: optional(
        text,
        "To drop all earlier roots: consent, sealed under the master key, as `cardseal trust init --replace` sends it.",
      ),
    }),
  },
  listTenants: {
    method: "GET",
    path: "/tenants",
    role: "read",
    summary: "The config's tenants, then the store's by id",
    params: page,
  },
  applyTenants: {
    method: "POST",
    path: "/tenants",
    role: "customers",
    dryRunRole: "read",
    summary:
      "Put, patch and delete many tenants, all or none; one that is put keeps its apiKeys and disabled unless they are stated",
    params: strict({ dryRun: flag, checkedAt }),
    body: strict({
      put: entries("A tenant, as in the config."),
      patch: entries("A JSON Merge Patch on the tenant, which is made if it is absent."),
      delete: orElse(z.array(tenantIdSchema).check(z.maxLength(MAX_BATCH)), []),
    }),
  },
  revertTenants: {
    method: "POST",
    path: "/revert",
    role: "customers",
    dryRunRole: "read",
    summary: "Put one page of tenants back as they were at a time; a revoked key stays revoked",
    params: strict({ dryRun: flag, checkedAt, cursor }),
    body: strict({
      to: timeSchema,
      ids: optional(
        z.array(tenantIdSchema).check(z.minLength(1), z.maxLength(MAX_BATCH)),
        "Default: every stored tenant.",
      ),
    }),
  },
  getTenant: {
    method: "GET",
    path: "/tenants/:id",
    role: "read",
    summary: "One tenant, as in the config",
    params: tenant,
  },
  putTenant: {
    method: "PUT",
    path: "/tenants/:id",
    role: "customers",
    summary: "Create or replace a tenant; without apiKeys it keeps its keys",
    params: tenant,
    body: tenantSchema,
    conditional: true,
  },
  patchTenant: {
    method: "PATCH",
    path: "/tenants/:id",
    role: "customers",
    summary: "Change a tenant by a JSON Merge Patch, and keep all else about it",
    params: tenant,
    body: z.looseObject({}),
    conditional: true,
  },
  tenantUse: {
    method: "GET",
    path: "/tenants/:id/use",
    role: "read",
    summary: "The day on which each of its credentials was last presented",
    params: tenant,
  },
  tenantAudit: {
    method: "GET",
    path: "/tenants/:id/audit",
    role: "read",
    summary: "Who changed a tenant from what to what, newest first",
    params: strict({ id: tenantIdSchema, cursor, limit }),
  },
  tenantHistory: {
    method: "GET",
    path: "/tenants/:id/history",
    role: "read",
    summary: "Each distinct card that a tenant has had, newest first",
    params: strict({ id: tenantIdSchema, agent, cursor, limit }),
  },
  tenantCardAt: {
    method: "GET",
    path: "/tenants/:id/history/card",
    role: "read",
    summary: "The card that a tenant had at a time, unsigned",
    params: strict({
      id: tenantIdSchema,
      agent,
      at: timeSchema,
      profiles: optional(
        z.string(),
        "Comma-separated: those that the caller's token chose. Default: those that the tenant's scopes choose.",
      ),
    }),
  },
  deleteTenant: {
    method: "DELETE",
    path: "/tenants/:id",
    role: "customers",
    summary: "Delete a tenant and lock it out until it is put again",
    params: strict({
      id: tenantIdSchema,
      release: described(flag, "Let the config's tenant of this id take over."),
      forget: described(
        flag,
        "Also erase its versions, and keep only the lock-out. This needs the role admin.",
      ),
    }),
    conditional: true,
  },
  tenantCard: {
    method: "GET",
    path: "/tenants/:id/card",
    role: "read",
    summary: "The card that a tenant would get, unsigned",
    params: strict({
      id: tenantIdSchema,
      agent,
      scope: optional(z.string(), "Space-separated. Default: the tenant's scopes."),
    }),
  },
  addApiKey: {
    method: "POST",
    path: "/tenants/:id/keys",
    role: "customers",
    summary: "Add an API key by its digest",
    params: tenant,
    body: apiKeySchema,
    conditional: true,
  },
  revokeApiKey: {
    method: "POST",
    path: "/tenants/:id/keys/revoke",
    role: "customers",
    summary: "Revoke an API key for good, even one in the config",
    params: tenant,
    body: strict({ key: described(text, "Its label, its digest, or the start of its digest.") }),
    conditional: true,
  },
  listTokens: {
    method: "GET",
    path: "/tokens",
    role: "read",
    summary: "The named admin tokens that are not revoked",
    params: none,
  },
  createToken: {
    method: "POST",
    path: "/tokens",
    role: "admin",
    summary: "Make a named admin token, which only this answer holds",
    params: none,
    body: strict({ name: tokenName, role: z.enum(ROLES), expires: optional(timeSchema) }),
  },
  revokeToken: {
    method: "DELETE",
    path: "/tokens/:name",
    role: "admin",
    summary: "Revoke a named admin token, for good",
    params: strict({ name: tokenName }),
  },
  deployed: {
    method: "GET",
    path: "/config",
    role: "read",
    summary: "What the deployed config says of cards, as `cardseal check --live` asks",
    params: none,
  },
  lookUp: {
    method: "POST",
    path: "/lookup",
    role: "read",
    summary: "What the store holds for some credentials, as `cardseal explain` asks; it changes nothing",
    params: none,
    body: strict({ names: orElse(z.array(text.check(z.maxLength(4096))).check(z.maxLength(100)), []) }),
  },
  backup: {
    method: "GET",
    path: "/backup",
    role: "admin",
    summary: "One encrypted part of a backup",
    params: strict({ cursor }),
  },
  restore: {
    method: "POST",
    path: "/restore",
    role: "admin",
    summary: "Merge one part of a backup into the store",
    params: strict({
      dryRun: flag,
      withKeys: flag,
      moved: described(flag, "Accept a backup that was made under another url."),
    }),
    body: strict({ format: z.number(), part: text }),
  },
} as const satisfies Record<string, Operation>;

export type OperationName = keyof typeof OPERATIONS;
type Of<Name extends OperationName> = (typeof OPERATIONS)[Name];

/** A request that the Worker has authenticated and parsed. */
export interface AdminRequest<Name extends OperationName = OperationName> {
  params: z.output<Of<Name>["params"]>;
  body: Of<Name> extends { body: infer Body } ? z.output<Body> : undefined;
  ifMatch: string | null;
  /**
   * Who is asking, as the audit names it: `token:` and the fingerprint of the Worker's secret, `name:` and a named
   * token's name, or `jwt:` and a `nameClaim`.
   */
  actor: string;
  role: Role;
  /** The id of the Worker's config. */
  configId: string;
}
