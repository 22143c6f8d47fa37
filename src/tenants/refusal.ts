/** Why a credential opens nothing. `reason` is for the log. `fix` may quote the credential's claims, so only `cardseal explain` shows it. */
export interface Denial {
  reason: string;
  fix?: string;
}

/** A denial with its HTTP status. The caller learns only the status. */
export interface Refusal extends Denial {
  status: 401 | 403 | 429 | 500 | 503;
  /** The scopes that would have been enough. */
  scopes?: string[];
  /** How many seconds to wait before trying again. */
  retryAfter?: number;
}

/** Every way in which admission refuses a caller whose credentials are well formed. */
export const REFUSALS = {
  twoOwners: {
    status: 503,
    reason: "the credential belongs to two tenants",
    fix: "Take it off one of them. `cardseal status` names the stored one.",
  },
  unknownKey: {
    status: 401,
    reason: "unknown, revoked or expired API key",
    fix: "Compare its digest with `cardseal tenants show ID`, or make a new key with `cardseal tenants issue-key ID`.",
  },
  unknownCertificate: {
    status: 401,
    reason: "unknown certificate",
    fix: "Add its fingerprint to the tenant's certificates.",
  },
  incomplete: {
    status: 401,
    reason: "a required credential is missing",
    fix: "Send a credential for every scheme of one entry in the card's securityRequirements.",
  },
  mixed: {
    status: 403,
    reason: "credentials of different tenants",
    fix: "Send the credentials of one tenant only.",
  },
  unknownTenant: {
    status: 403,
    reason: "unknown or deleted tenant",
    fix: "Put a tenant that has the token's subject as its id, or under its subjects for this entry. To admit all that the provider vouches for, set unlistedTenants.",
  },
  disabled: {
    status: 403,
    reason: "disabled tenant",
    fix: "It is suspended. `cardseal tenants resume ID` ends that, or disabled: false in the config.",
  },
  otherAgent: {
    status: 403,
    reason: "the tenant may not use this agent",
    fix: "To admit the tenant here, name the agent under its agents. A tenant that has agents may use only those, so name all that it needs.",
  },
  missingScope: {
    status: 403,
    reason: "missing scope",
    fix: "Ask the provider for it. If the token has it under another name, map it in the entry's scopes, and if in another claim, add that to scopeClaim. For an API key, add it to the tenant's scopes.",
  },
  othersInterface: { status: 403, reason: "an interface that is not on the caller's card" },
  misfit: {
    status: 503,
    reason: "the tenant does not fit the deployed config",
    fix: "`cardseal check --live` says what is wrong with it.",
  },
  brokenCard: { status: 503, reason: "the tenant's card breaks a rule under the deployed config" },
} as const satisfies Record<string, Refusal>;
