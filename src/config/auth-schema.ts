import * as z from "zod/mini";
import { ROLES } from "../base/roles.ts";
import { described, named, optional, orElse, strict } from "../base/schemas.ts";
import { parseUrl } from "../card/urls.ts";
import { text } from "../tenants/schema.ts";

/** Parses an address in the config. `{tenantid}` is read as Entra's name for all directories. */
export function parseAddress(value: string): URL | undefined {
  const url = parseUrl(value.replace("{tenantid}", "common"));
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}

export function urlWhere(form: string, test: (url: URL) => boolean = () => true): z.ZodMiniString {
  return z.string().check(
    z.refine((value) => {
      const url = parseAddress(value);
      return url !== undefined && test(url);
    }, form),
  );
}

const url = urlWhere("an absolute https URL");
const texts = z.pipe(
  z.union([text, z.array(text).check(z.minLength(1))], { error: "text, or a list of texts" }),
  z.transform((value) => [value].flat()),
);

export const bindingSchema = z
  .string()
  .check(z.regex(/^[A-Za-z_]\w*$/, "the name of a service binding, such as AGENT"));
const service = optional(
  bindingSchema,
  "A service binding to reach the provider through, if that is a Worker.",
);

const claimValue = z.union([z.string(), z.number(), z.boolean()]);
const claimsSchema = named(
  z.pipe(
    z.union([claimValue, z.array(claimValue).check(z.minLength(1))], {
      error: "text, a number, true or false, or a list of those",
    }),
    z.transform((value) => [value].flat()),
  ),
);
export const someClaimsSchema = claimsSchema.check(
  z.refine((claims) => Object.keys(claims).length > 0, "at least one claim"),
);

const tokenRules = {
  schemes: optional(
    z.array(text).check(z.minLength(1)),
    "The card's schemes that this entry checks. Default: the one of its name.",
  ),
  audience: described(texts, "What the token must be issued for."),
  audienceClaim: orElse(text, "aud", "Cognito's access tokens have client_id."),
  tenantClaim: described(text, "The claim that names the tenant: its very name, or else a dotted path."),
  scopeClaim: optional(texts, "The claims that hold scopes. Default: scope or scp."),
  scopes: optional(named(texts), "From a scope as the card names it to the token's names for it."),
  claims: optional(claimsSchema, "Claims that the token must have. A list means any of its values."),
};

const jwtRules = {
  service,
  issuer: described(
    texts,
    "Exactly as in the tokens' iss, in one spelling or several. {tenantid} stands for their tid.",
  ),
  jwksUrl: optional(url, "Default: from the first issuer's discovery document."),
  tokenType: optional(text, "The typ that a token's header must have, such as at+jwt."),
};
const findsKeys = z.refine<{ issuer: string[]; jwksUrl?: string | undefined }>(
  ({ issuer, jwksUrl }) => jwksUrl !== undefined || issuer.every(parseAddress),
  { path: ["issuer"], error: "an absolute https URL, unless jwksUrl says where its keys are" },
);

/** An entry of `admins` becomes a `jwt` entry whose subject is the operator's name. */
export const adminSchema = z.pipe(
  strict({
    role: z.enum(ROLES),
    ...jwtRules,
    audience: tokenRules.audience,
    // Anyone can get a token for any audience from a public issuer, such as GitHub's.
    claims: described(someClaimsSchema, "What tells your operators' tokens from all others of this issuer."),
    nameClaim: orElse(text, "sub", "The claim that names the operator in the audit."),
  }).check(findsKeys),
  z.transform(({ nameClaim, ...rest }) => ({
    ...rest,
    type: "jwt" as const,
    audienceClaim: "aud",
    tenantClaim: nameClaim,
  })),
);
export type Admin = z.output<typeof adminSchema>;

export const authSchema = z.discriminatedUnion(
  "type",
  [
    strict({ type: z.literal("jwt"), ...jwtRules, ...tokenRules }).check(findsKeys),
    strict({
      type: z.literal("introspection"),
      url,
      service,
      clientId: text,
      clientSecretEnv: z
        .string()
        .check(
          z.regex(
            /^(?!CARDSEAL_(ADMIN_TOKEN|MASTER_KEY)$)[A-Z_][A-Z\d_]*$/,
            "the NAME of a Worker secret of its own, not its value",
          ),
        ),
      clientAuth: orElse(z.enum(["basic", "post"]), "basic", "Where the client's id and secret are sent."),
      ...tokenRules,
    }),
    strict({ type: z.literal("apiKey") }),
    strict({ type: z.literal("mtls") }),
  ],
  {
    error: ({ code }) =>
      code === "invalid_union" ? "jwt, introspection, apiKey or mtls" : "a map with a type",
  },
);
export type Auth = z.output<typeof authSchema>;
export type JwtAuth = Extract<Auth, { type: "jwt" }>;
export type IntrospectionAuth = Extract<Auth, { type: "introspection" }>;
export type TokenAuth = JwtAuth | IntrospectionAuth;
