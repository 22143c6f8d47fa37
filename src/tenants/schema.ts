import * as z from "zod/mini";
import { isObject, type JsonObject } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { described, named, optional, preprocess, strict } from "../base/schemas.ts";

export const text = z.string().check(z.minLength(1));

export const overlaySchema = z.unknown().check(
  z.refine(isObject, "a map of card fields"),
  z.meta({
    type: "object",
    description: "A JSON Merge Patch on the card. Skills merge by id, extensions by uri.",
  }),
) as z.ZodMiniType<JsonObject>;

export const scopeSchema = z
  .string()
  .check(z.regex(/^[!#-[\]-~]+$/, "one OAuth scope, without spaces or quotes"));

export const digestSchema = z
  .string()
  .check(
    z.regex(
      /^sha256:[0-9a-fA-F]{64}$/,
      "sha256: followed by 64 hex digits, never the key itself (`cardseal tenants issue-key` makes one)",
    ),
    z.toLowerCase(),
  );

export const TIME_FORMS = "a date such as 2027-06-30, or a time with its offset such as 2027-06-30T12:00:00Z";

/** A time without an offset would mean something else on every machine. */
export const timeSchema = z.union([z.iso.date(), z.iso.datetime({ offset: true })], {
  error: TIME_FORMS,
});

export const apiKeySchema = strict({
  digest: described(digestSchema, "The SHA-256 of the key's UTF-8 bytes."),
  label: optional(text.check(z.maxLength(100))),
  expires: optional(timeSchema, "A date means its first moment, in UTC."),
});
export type ApiKey = z.output<typeof apiKeySchema>;

export const agentNameSchema = z
  .string()
  .check(z.regex(/^[a-z\d][a-z\d_-]{0,62}$/, "a name of up to 63 lower-case ASCII letters, digits, - and _"));

/** A map whose entries may be left empty, as in `acme:`. */
export function entriesOf<Value extends z.ZodMiniType>(
  value: Value,
  form?: string,
): z.ZodMiniType<Record<string, z.output<Value>>> {
  return named(preprocess((entry) => entry ?? {}, value).check(z.meta({ orNull: true })), form);
}

export const tenantAgentsSchema = optional(
  entriesOf(strict({ card: optional(overlaySchema) }), "a map such as { billing: {} }").check(
    z.refine((agents) => agents.default?.card === undefined, {
      path: ["default", "card"],
      error: "left out: the overlay for the top-level agent is the tenant's own card",
    }),
  ),
  "The only agents that it may use, each with any overlay. Default: all that are not private.",
);

const MAX_CREDENTIALS = 100;

export const tenantSchema = strict({
  profiles: optional(z.array(text), "Profiles to apply, in order."),
  card: optional(overlaySchema),
  agents: tenantAgentsSchema,
  subjects: optional(
    named(z.array(text.check(z.maxLength(LIMITS.subjectLength))).check(z.maxLength(MAX_CREDENTIALS))),
    "By scheme, its values of tenantClaim. Default: its own id.",
  ),
  apiKeys: optional(
    z
      .array(
        preprocess((key) => (typeof key === "string" ? { digest: key } : key), apiKeySchema).check(
          z.meta({ orDigest: true }),
        ),
      )
      .check(z.maxLength(MAX_CREDENTIALS)),
  ),
  certificates: optional(
    z.array(digestSchema).check(z.maxLength(MAX_CREDENTIALS)),
    "SHA-256 fingerprints of client certificates.",
  ),
  scopes: optional(z.array(scopeSchema), "What its keys and certificates may do. Tokens bring their own."),
  vars: optional(
    named(
      z
        .string()
        .check(z.maxLength(LIMITS.varLength), z.regex(/^[^\p{Cc}]*$/u, "text without control characters")),
    ).check(
      z.refine(
        (vars) =>
          Object.keys(vars).length <= LIMITS.vars &&
          Object.keys(vars).every((name) => /^[\w-]{1,64}$/.test(name)),
        `at most ${LIMITS.vars} values, under names of ASCII letters, digits, _ and -`,
      ),
    ),
    "Values for {tenant.vars.NAME} in overlays.",
  ),
  disabled: optional(z.boolean()),
});
export type Tenant = z.output<typeof tenantSchema>;

export const TENANT_ID_FORM = `1 to ${LIMITS.tenantIdLength} characters, in Unicode NFC, with no control character or outer space, and not ".", ".." or "__proto__"`;

export function isTenantId(id: string): boolean {
  const isReserved = id === "." || id === ".." || id === "__proto__";
  const fits = id !== "" && id.length <= 2 * LIMITS.tenantIdLength && [...id].length <= LIMITS.tenantIdLength;
  return fits && !isReserved && id.trim().normalize() === id && !/[\p{Cc}\p{Cs}]/u.test(id);
}

export const tenantIdSchema = z.string().check(z.refine(isTenantId, `a tenant id: ${TENANT_ID_FORM}`));

/** Enough of a digest to tell it from the others, in messages and the audit. */
export function shortDigest(digest: string): string {
  return digest.slice(0, 19);
}
