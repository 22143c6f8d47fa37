import * as z from "zod";
import { isObject, type JsonObject } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { named, strict } from "../base/parse.ts";

export const text = z.string().min(1);

export const overlaySchema = z.unknown().refine(isObject, "a map of card fields").meta({
  type: "object",
  description: "A JSON Merge Patch on the card. Skills merge by id, extensions by uri.",
}) as z.ZodType<JsonObject>;

export const scopeSchema = z.string().regex(/^[!#-[\]-~]+$/, "one OAuth scope, without spaces or quotes");

export const digestSchema = z
  .string()
  .regex(
    /^sha256:[0-9a-fA-F]{64}$/,
    "sha256: followed by 64 hex digits, never the key itself (`cardseal tenants issue-key` makes one)",
  )
  .toLowerCase();

/** A time without an offset would mean something else on every machine. */
export const timeSchema = z.union([z.iso.date(), z.iso.datetime({ offset: true })], {
  error: "a date such as 2027-06-30, or a time with its offset such as 2027-06-30T12:00:00Z",
});

export const apiKeySchema = strict({
  digest: digestSchema.describe("The SHA-256 of the key's UTF-8 bytes."),
  label: text.max(100).optional(),
  expires: timeSchema.optional().describe("A date means its first moment, in UTC."),
});
export type ApiKey = z.output<typeof apiKeySchema>;

export const agentNameSchema = z
  .string()
  .regex(/^[a-z\d][a-z\d_-]{0,62}$/, "a name of up to 63 lower-case ASCII letters, digits, - and _");

/** A map whose entries may be left empty, as in `acme:`. */
export function entriesOf<Value extends z.ZodType>(
  value: Value,
  form?: string,
): z.ZodType<Record<string, z.output<Value>>> {
  return named(z.preprocess((entry) => entry ?? {}, value).meta({ orNull: true }), form);
}

export const tenantAgentsSchema = entriesOf(
  strict({ card: overlaySchema.optional() }),
  "a map such as { billing: {} }",
)
  .refine((agents) => agents.default?.card === undefined, {
    path: ["default", "card"],
    error: "left out: the overlay for the top-level agent is the tenant's own card",
  })
  .optional()
  .describe("The only agents that it may use, each with any overlay. Default: all that are not private.");

const MAX_CREDENTIALS = 100;

export const tenantSchema = strict({
  profiles: z.array(text).optional().describe("Profiles to apply, in order."),
  card: overlaySchema.optional(),
  agents: tenantAgentsSchema,
  subjects: named(z.array(text.max(LIMITS.subjectLength)).max(MAX_CREDENTIALS))
    .optional()
    .describe("By scheme, its values of tenantClaim. Default: its own id."),
  apiKeys: z
    .array(
      z
        .preprocess((key) => (typeof key === "string" ? { digest: key } : key), apiKeySchema)
        .meta({ orDigest: true }),
    )
    .max(MAX_CREDENTIALS)
    .optional(),
  certificates: z
    .array(digestSchema)
    .max(MAX_CREDENTIALS)
    .optional()
    .describe("SHA-256 fingerprints of client certificates."),
  scopes: z
    .array(scopeSchema)
    .optional()
    .describe("What its keys and certificates may do. Tokens bring their own."),
  vars: named(
    z
      .string()
      .max(LIMITS.varLength)
      .regex(/^[^\p{Cc}]*$/u, "text without control characters"),
  )
    .refine(
      (vars) =>
        Object.keys(vars).length <= LIMITS.vars &&
        Object.keys(vars).every((name) => /^[\w-]{1,64}$/.test(name)),
      `at most ${LIMITS.vars} values, under names of ASCII letters, digits, _ and -`,
    )
    .optional()
    .describe("Values for {tenant.vars.NAME} in overlays."),
  disabled: z.boolean().optional(),
});
export type Tenant = z.output<typeof tenantSchema>;

export const TENANT_ID_FORM = `1 to ${LIMITS.tenantIdLength} characters, in Unicode NFC, with no control character or outer space, and not ".", ".." or "__proto__"`;

export function isTenantId(id: string): boolean {
  const isReserved = id === "." || id === ".." || id === "__proto__";
  const fits = id !== "" && id.length <= 2 * LIMITS.tenantIdLength && [...id].length <= LIMITS.tenantIdLength;
  return fits && !isReserved && id.trim().normalize() === id && !/[\p{Cc}\p{Cs}]/u.test(id);
}

export const tenantIdSchema = z.string().refine(isTenantId, `a tenant id: ${TENANT_ID_FORM}`);

/** Enough of a digest to tell it from the others, in messages and the audit. */
export function shortDigest(digest: string): string {
  return digest.slice(0, 19);
}
