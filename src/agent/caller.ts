import {
  createLocalJWKSet,
  createRemoteJWKSet,
  customFetch,
  errors,
  type JWTVerifyGetKey,
  jwtVerify,
} from "jose";
import { MINUTE, SECOND } from "../base/time.ts";
import { CALLER } from "../card/calls.ts";
import { WELL_KNOWN, withoutSlash } from "../card/urls.ts";
import { agentUrl, below } from "../client/agent-url.ts";
import { BoundedMap } from "../client/bounded-map.ts";
import type { Fetch } from "../client/http.ts";
import { secureUrl, shown } from "../client/http.ts";
import type { Jwks } from "../client/key-sets.ts";
import type { KeySource } from "../client/trust.ts";
import { ALGORITHMS } from "../keys/ring.ts";
import type { CallerClaims } from "../tenants/caller-token.ts";

export interface CallerOptions {
  /** The agent's `url` in the cardseal config, and not that of an interface. A token for any other agent fails. */
  url: string | URL;
  /** The URL of the keys, if the config has `paths.jwks` or the agent must fetch them elsewhere. Or `followRoot(…)`, from cardseal/trust. */
  jwks?: KeySource | string | URL | undefined;
  /** The `fetch` for the keys. Inside a Worker, you may have to pass a service binding's. */
  fetch?: Fetch | undefined;
}

/** The caller, as the Worker's token describes it. */
export interface Caller {
  tenant: string;
  scopes: string[];
  profiles: string[];
  /** The ids of the skills on the caller's card. The agent must refuse all others. */
  skills: string[];
}

/** The web's `Headers`, or the plain object that Node has. */
export type RequestHeaders =
  { get(name: string): string | null } | Record<string, string | string[] | undefined>;

/** The only error that `verifyCaller` throws. */
export class CallerError extends Error {
  override readonly name = "CallerError";

  constructor(
    readonly code: "no_caller" | "bad_caller" | "no_keys",
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  /** The HTTP status to answer the request with. */
  get status(): 401 | 503 {
    return this.code === "no_keys" ? 503 : 401;
  }
}

/** The keys are fetched again this often, and for an unknown key at most once in `cooldownDuration`. */
const KEEPING = { cacheMaxAge: 5 * MINUTE, cooldownDuration: SECOND };
const CHECKS = {
  typ: CALLER.type,
  algorithms: [...ALGORITHMS],
  requiredClaims: ["sub", "exp", "scope", "profiles", "skills"],
};

interface Verifier {
  audience: string;
  fetch: Fetch;
  getKey: JWTVerifyGetKey;
}

const verifiers = new BoundedMap<string, Verifier>(256);

function addressesIn(url: CallerOptions["url"], jwks?: string | URL): [agent: URL, keys: URL] {
  try {
    const { base } = agentUrl(url);
    return [base, jwks === undefined ? below(base, WELL_KNOWN.jwks) : secureUrl(jwks)];
  } catch (cause) {
    throw new CallerError("no_keys", (cause as Error).message, { cause });
  }
}

function fetchingVerifier(url: CallerOptions["url"], jwks: string | URL | undefined): Verifier {
  const [base, from] = addressesIn(url, jwks);
  const keys = createRemoteJWKSet(from, {
    ...KEEPING,
    [customFetch]: (...request) => verifier.fetch.call(undefined, ...request),
  });
  const getKey: JWTVerifyGetKey = async (header) => {
    const mayBeBehind = keys.coolingDown || keys.reloading;
    try {
      return await keys(header).catch(async (error: unknown) => {
        if (!mayBeBehind || !(error instanceof errors.JWKSNoMatchingKey)) throw error;
        // After a revocation, the signing key may be newer than our last fetch. Waiting out the cooldown lets jose
        // fetch the keys again.
        await new Promise((resolve) => setTimeout(resolve, KEEPING.cooldownDuration));
        return keys(header);
      });
    } catch (cause) {
      if (cause instanceof errors.JWKSNoMatchingKey || cause instanceof errors.JWKSMultipleMatchingKeys)
        throw cause;
      throw new CallerError(
        "no_keys",
        `The keys at ${shown(from)} cannot be fetched: ${(cause as Error).message}`,
        { cause },
      );
    }
  };
  const verifier: Verifier = { audience: withoutSlash(base), fetch, getKey };
  return verifier;
}

/** jose's key lookup for each key set, so that each key is imported only once. */
const imported = new WeakMap<Jwks, JWTVerifyGetKey>();

function verifierFor({ url, jwks, fetch: send = fetch }: CallerOptions): Omit<Verifier, "fetch"> {
  if (typeof jwks !== "function") {
    const name = `${url} ${jwks}`;
    if (!verifiers.has(name)) verifiers.set(name, fetchingVerifier(url, jwks));
    return Object.assign(verifiers.get(name) as Verifier, { fetch: send });
  }
  const getKey: JWTVerifyGetKey = async (header, token) => {
    const set = await jwks(header.kid ?? "").catch((cause: Error) =>
      Promise.reject(new CallerError("no_keys", cause.message, { cause })),
    );
    const find = imported.get(set) ?? createLocalJWKSet({ keys: [...set.keys] });
    imported.set(set, find);
    return find(header, token);
  };
  return { audience: withoutSlash(addressesIn(url)[0]), getKey };
}

/**
 * Verifies the token that the Worker put on a request, and returns who is calling. It throws if there is no valid
 * token.
 */
export async function verifyCaller(headers: RequestHeaders, options: CallerOptions): Promise<Caller> {
  const token =
    typeof headers.get === "function"
      ? headers.get(CALLER.header)
      : (headers as Record<string, unknown>)[CALLER.header];
  if (!token)
    throw new CallerError(
      "no_caller",
      "The request has no Cardseal-Caller, so it was not admitted as a tenant's.",
    );
  const verifier = verifierFor(options);
  try {
    const { payload } = await jwtVerify<CallerClaims>(String(token), verifier.getKey, {
      ...CHECKS,
      audience: verifier.audience,
    });
    const { sub: tenant, scope, profiles, skills } = payload;
    return { tenant, scopes: scope ? scope.split(" ") : [], profiles, skills };
  } catch (cause) {
    if (cause instanceof CallerError) throw cause;
    if (cause instanceof errors.JWTClaimValidationFailed && cause.claim === "aud")
      throw new CallerError(
        "bad_caller",
        `The Cardseal-Caller token is for ${cause.payload.aud}, but url is ${verifier.audience}.`,
        { cause },
      );
    throw new CallerError(
      "bad_caller",
      `The Cardseal-Caller token is not valid here: ${(cause as Error).message}.`,
      { cause },
    );
  }
}
