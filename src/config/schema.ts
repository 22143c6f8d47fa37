import * as z from "zod";
import { isObject, type JsonObject } from "../base/json.ts";
import { named, strict } from "../base/parse.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../base/time.ts";
import { DEFAULT_PATHS } from "../card/urls.ts";
import { ALGORITHMS } from "../keys/ring.ts";
import {
  entriesOf,
  overlaySchema,
  scopeSchema,
  tenantAgentsSchema,
  tenantSchema,
  text,
} from "../tenants/schema.ts";
import { adminSchema, authSchema, someClaimsSchema, urlWhere } from "./auth-schema.ts";

const UNITS: Record<string, number> = { s: SECOND, m: MINUTE, h: HOUR, d: DAY };

const DURATION_FORM = "a duration such as 30s, 5m, 12h or 90d";
const duration = z
  .string({ error: DURATION_FORM })
  .regex(/^\d{1,9}[smhd]$/, DURATION_FORM)
  .transform((value) => Number.parseInt(value, 10) * (UNITS[value.slice(-1)] ?? 0))
  .refine((value) => value <= 3650 * DAY, "at most 3650d");

const ORIGIN_FORM = "route, or an origin with no path such as https://origin.example.com";
const origin = z.union(
  [z.literal("route"), urlWhere(ORIGIN_FORM, ({ pathname, search }) => pathname + search === "/")],
  { error: ORIGIN_FORM },
);
const upstream = z
  .preprocess(
    (value) => (typeof value === "string" ? { origin: value } : value),
    strict({
      origin,
      path: z
        .string()
        .regex(/^(?=\/)(\/(?!\.\.?(\/|$))[\w.~:@+-]+)*\/?$/, "a path such as / or /agents/billing")
        .optional()
        .describe("Where the agent's URL stands at its origin. Default: paths are unchanged."),
    }),
  )
  .meta({ orText: true })
  .optional()
  .describe("Where other requests go: an origin, or `route` for the zone's own.");
const url = urlWhere("an absolute https URL with no query", (base) => !/[?#]/.test(base.href));
const path = z
  .string()
  .regex(/^(\/(?!\.\.?(\/|$))[\w.~-]+)+$/, "a path such as /_admin, with no slash at its end");

/** The CLI reads a named file and puts its content in its place before the schema sees it. */
const fileOrInline = z
  .unknown()
  .refine(isObject, "the name of a file, or its content inline") as z.ZodType<JsonObject>;

export const agentSchema = strict({
  url: url.optional().describe("Its public address. Default: /NAME under the site's."),
  card: fileOrInline,
  upstream,
  private: z.boolean().default(false).describe("Only the tenants that name it may see it or use it."),
  profiles: named(strict({ card: overlaySchema }))
    .prefault({})
    .describe("What the site's profiles change in this agent's card."),
});
export type AgentSettings = z.output<typeof agentSchema>;

export const settingsSchema = strict({
  $schema: z.string().optional(),
  url: url.describe("The site's public address, and that of the agent of `card`. It may have a path."),
  card: fileOrInline.optional(),
  upstream,
  agents: named(agentSchema).optional().describe("By name, the site's agents beside the one of `card`."),
  overlay: overlaySchema.optional().describe("Merged into every agent's card."),
  environments: named(overlaySchema.describe("A JSON Merge Patch on this config."))
    .prefault({})
    .describe("By name, what `--env` changes."),
  auth: named(authSchema).prefault({}).describe("How to check each scheme that the card declares."),
  profiles: entriesOf(
    strict({
      scope: scopeSchema.optional().describe("Applies to every caller with this scope."),
      claims: someClaimsSchema
        .optional()
        .describe("Applies to every caller whose token has these claims. A list means any of its values."),
      card: overlaySchema.optional(),
    }),
  )
    .prefault({})
    .describe("Overlays that many tenants share."),
  tenants: entriesOf(tenantSchema).prefault({}),
  unlistedTenants: strict({ profiles: z.array(text).default([]), agents: tenantAgentsSchema })
    .optional()
    .describe("Admit any tenant that the provider vouches for."),
  admins: z.array(adminSchema).default([]).describe("Providers whose JWTs open the admin API."),
  extensions: named(
    strict({
      paramsSchema: fileOrInline
        .meta({ type: ["string", "object"] })
        .optional()
        .describe("A JSON Schema: a file, or inline."),
      dataOnly: z.boolean().default(false),
      requires: z.array(text).default([]),
    }),
  )
    .prefault({})
    .describe("By URI, what the card's extensions must satisfy."),
  keys: strict({
    algorithm: z.enum(ALGORITHMS).default("ES256"),
    rotateEvery: duration.refine((value) => value >= MINUTE, "at least 1m").prefault("90d"),
    overlap: duration.prefault("14d").describe("How long the previous key signs beside the new one."),
    signatureLifetime: duration.prefault("7d"),
  }).prefault({}),
  cache: strict({ maxAge: duration.prefault("5m") }).prefault({}),
  paths: strict({
    jwks: path.default(DEFAULT_PATHS.jwks),
    admin: path.default(DEFAULT_PATHS.admin),
  }).prefault({}),
  lint: strict({ ignore: z.array(text).default([]).describe("Ids of rules to skip.") }).prefault({}),
});

export type Settings = z.output<typeof settingsSchema>;
