import * as z from "zod/mini";
import { isObject, type JsonObject } from "../base/json.ts";
import { described, filledIn, named, optional, orElse, preprocess, strict } from "../base/schemas.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../base/time.ts";
import { isOpenPattern } from "../card/open-paths.ts";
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
import { adminSchema, authSchema, bindingSchema, someClaimsSchema, urlWhere } from "./auth-schema.ts";

const UNITS: Record<string, number> = { s: SECOND, m: MINUTE, h: HOUR, d: DAY };

const DURATION_FORM = "a duration such as 30s, 5m, 12h or 90d";
const duration = z
  .pipe(
    z.string({ error: DURATION_FORM }).check(z.regex(/^\d{1,9}[smhd]$/, DURATION_FORM)),
    z.transform((value) => Number.parseInt(value, 10) * (UNITS[value.slice(-1)] ?? 0)),
  )
  .check(z.refine((value) => value <= 3650 * DAY, "at most 3650d"));

const ORIGIN_FORM = "route, self, or an origin with no path such as https://origin.example.com";
const origin = z.union(
  [z.enum(["route", "self"]), urlWhere(ORIGIN_FORM, ({ pathname, search }) => pathname + search === "/")],
  { error: ORIGIN_FORM },
);
const upstream = optional(
  preprocess(
    (value) => (typeof value === "string" ? { origin: value } : value),
    strict({
      origin: optional(origin),
      service: optional(bindingSchema, "A service binding, for an agent that is itself a Worker."),
      path: optional(
        z
          .string()
          .check(
            z.regex(/^(?=\/)(\/(?!\.\.?(\/|$))[\w.~:@+-]+)*\/?$/, "a path such as / or /agents/billing"),
          ),
        "Where the agent's URL stands at its origin. Default: paths are unchanged.",
      ),
    }).check(
      z.refine(
        ({ origin, service }) => (origin === undefined) !== (service === undefined),
        "either an origin or a service",
      ),
    ),
  ).check(z.meta({ orText: true })),
  "Where other requests go: an origin, `route` for the zone's own, or `self` for your own code, through `handle`.",
);
const calls = optional(
  z.enum(["pass", "authenticate"]),
  "Whether the Worker admits each request that it forwards. Default: pass.",
);
const open = orElse(
  z.array(
    z
      .string()
      .check(z.refine(isOpenPattern, "a path such as /health, or one that ends in /* such as /docs/*")),
  ),
  [],
  "Paths under the agent's URL that need no credential.",
);
const url = urlWhere("an absolute https URL with no query", (base) => !/[?#]/.test(base.href));
const path = z
  .string()
  .check(z.regex(/^(\/(?!\.\.?(\/|$))[\w.~-]+)+$/, "a path such as /_admin, with no slash at its end"));

/** The CLI reads a named file and puts its content in its place before the schema sees it. */
const fileOrInline = z
  .unknown()
  .check(z.refine(isObject, "the name of a file, or its content inline")) as z.ZodMiniType<JsonObject>;

export const agentSchema = strict({
  url: optional(url, "Its public address. Default: /NAME under the site's."),
  card: fileOrInline,
  upstream,
  calls,
  open,
  private: orElse(z.boolean(), false, "Only the tenants that name it may see it or use it."),
  profiles: filledIn(
    named(strict({ card: overlaySchema })),
    {},
    "What the site's profiles change in this agent's card.",
  ),
});
export type AgentSettings = z.output<typeof agentSchema>;

export const settingsSchema = strict({
  $schema: optional(z.string()),
  url: described(url, "The site's public address, and that of the agent of `card`. It may have a path."),
  card: optional(fileOrInline),
  upstream,
  calls,
  open,
  agents: optional(named(agentSchema), "By name, the site's agents beside the one of `card`."),
  overlay: optional(overlaySchema, "Merged into every agent's card."),
  environments: filledIn(
    named(described(overlaySchema, "A JSON Merge Patch on this config.")),
    {},
    "By name, what `--env` changes.",
  ),
  auth: filledIn(named(authSchema), {}, "How to check each scheme that the card declares."),
  profiles: filledIn(
    entriesOf(
      strict({
        scope: optional(scopeSchema, "Applies to every caller with this scope."),
        claims: optional(
          someClaimsSchema,
          "Applies to every caller whose token has these claims. A list means any of its values.",
        ),
        card: optional(overlaySchema),
      }),
    ),
    {},
    "Overlays that many tenants share.",
  ),
  tenants: filledIn(entriesOf(tenantSchema), {}),
  unlistedTenants: optional(
    strict({ profiles: orElse(z.array(text), []), agents: tenantAgentsSchema }),
    "Admit any tenant that the provider vouches for.",
  ),
  admins: orElse(z.array(adminSchema), [], "Providers whose JWTs open the admin API."),
  extensions: filledIn(
    named(
      strict({
        paramsSchema: optional(
          fileOrInline.check(z.meta({ type: ["string", "object"] })),
          "A JSON Schema: a file, or inline.",
        ),
        dataOnly: orElse(z.boolean(), false),
        requires: orElse(z.array(text), []),
      }),
    ),
    {},
    "By URI, what the card's extensions must satisfy.",
  ),
  keys: filledIn(
    strict({
      algorithm: orElse(z.enum(ALGORITHMS), "ES256"),
      rotateEvery: filledIn(duration.check(z.refine((value) => value >= MINUTE, "at least 1m")), "90d"),
      overlap: filledIn(duration, "14d", "How long the previous key signs beside the new one."),
      signatureLifetime: filledIn(duration, "7d"),
    }),
    {},
  ),
  cache: filledIn(strict({ maxAge: filledIn(duration, "5m") }), {}),
  paths: filledIn(
    strict({
      jwks: orElse(path, DEFAULT_PATHS.jwks),
      admin: orElse(path, DEFAULT_PATHS.admin),
    }),
    {},
  ),
  lint: filledIn(strict({ ignore: orElse(z.array(text), [], "Ids of rules to skip.") }), {}),
});

export type Settings = z.output<typeof settingsSchema>;
