import { Report } from "../base/findings.ts";
import { own } from "../base/json.ts";
import { type CredentialName, nameOf } from "./credentials.ts";
import type { Directory, Lookup } from "./directory.ts";
import { profilesFor } from "./profiles.ts";
import { REFUSALS, type Refusal } from "./refusal.ts";
import { TENANT_RULES } from "./rules.ts";
import type { Tenant } from "./schema.ts";
import type { Agent, AuthRequirement } from "./site.ts";
import { mayUse } from "./site.ts";

/** What the Worker has established about one credential, under the name of its `auth` entry. */
export type Proof =
  | { scheme: string; kind: "token"; subject: string; scopes: string[]; claimed: string[] }
  | { scheme: string; kind: "apiKey" | "certificate"; digest: string };

export interface Grant {
  id: string;
  tenant: Tenant;
  profiles: string[];
  scopes: string[];
  /** When the grant ends, because an API key that it rests on expires. */
  until: number;
}

/** The owner of one credential. `id` is undefined for a valid token that names none of our tenants. */
interface Owner {
  id: string | undefined;
  tenant: Tenant;
  scopes: readonly string[];
  until: number;
}

export function credentialOf(proof: Proof): CredentialName {
  return proof.kind === "token"
    ? { name: nameOf.subject(proof.subject), scheme: proof.scheme }
    : { name: nameOf[proof.kind](proof.digest), scheme: "" };
}

/**
 * The names to look up in the store before `admit` can decide: the credentials, and their owners in the config, who
 * may be locked out.
 */
export function namesToLookUp(proofs: readonly Proof[], configured: Lookup): string[] {
  return proofs
    .map(credentialOf)
    .flatMap(({ name }) => [name, ...configured.named(name).map(({ id }) => nameOf.subject(id))]);
}

/** Decides whose card a caller gets. The tenant comes from the credentials alone. */
export function admit(
  proofs: readonly Proof[],
  agent: Agent,
  directory: Directory,
  now: number,
): Grant | Refusal {
  const owners = new Map<string, Owner>();
  for (const proof of proofs) {
    const owner = ownerOf(proof, directory, now);
    if (owner === "several") return REFUSALS.twoOwners;
    // If a wrong key were ignored, a caller with one good credential could test guesses without being
    // refused. A certificate is different: browsers send one unasked, and it cannot be guessed.
    if (!owner && proof.kind === "apiKey") return REFUSALS.unknownKey;
    if (owner) owners.set(proof.scheme, owner);
  }
  // One token may pass two schemes, and name a tenant under only one of them.
  const tokens = proofs.filter(({ kind }) => kind === "token").map(({ scheme }) => scheme);
  const nameless = tokens.filter((scheme) => owners.get(scheme)?.id === undefined);
  if (nameless.length < tokens.length) for (const scheme of nameless) owners.delete(scheme);

  const all = [...owners.values()];
  const presented = agent.requirements.filter((requirement) =>
    requirement.every(([scheme]) => owners.has(scheme)),
  );
  if (all[0] === undefined) return REFUSALS.unknownCertificate;
  if (presented[0] === undefined) return REFUSALS.incomplete;

  const { id, tenant } = all[0];
  if (all.some((owner) => owner.id !== id)) return REFUSALS.mixed;
  if (id === undefined) return REFUSALS.unknownTenant;
  if (tenant.disabled) return REFUSALS.disabled;
  if (!mayUse(tenant, agent)) return REFUSALS.otherAgent;
  const hasScopes = ([scheme, scopes]: AuthRequirement[number]): boolean =>
    scopes.every((scope) => owners.get(scheme)?.scopes.includes(scope));
  if (!presented.some((requirement) => requirement.every(hasScopes))) {
    return { ...REFUSALS.missingScope, scopes: presented[0].flatMap(([, scopes]) => scopes) };
  }

  // A deploy may have broken a stored tenant, by taking its id or by removing something that it names.
  const { site } = directory;
  if (
    (own(site.tenants, id) ?? tenant) !== tenant ||
    new Report().run(TENANT_RULES, { site, tenant }).findings.length > 0
  )
    return REFUSALS.misfit;
  const scopes = [...new Set(all.flatMap((owner) => owner.scopes))];
  const profiles = profilesFor(site, tenant, {
    scopes,
    claimed: proofs.flatMap((proof) =>
      proof.kind === "token" && owners.has(proof.scheme) ? proof.claimed : [],
    ),
  });
  return { id, tenant, profiles, scopes, until: Math.min(...all.map(({ until }) => until)) };
}

function ownerOf(proof: Proof, directory: Directory, now: number): Owner | "several" | undefined {
  if (proof.kind !== "token" && directory.stored.isRevoked(proof.digest)) return undefined;
  const [owner, rival] = directory.ownersOf(credentialOf(proof));
  if (rival) return "several";
  if (proof.kind === "token") {
    const tenant = owner?.tenant ?? directory.unlisted(proof.subject);
    return {
      id: tenant && (owner?.id ?? proof.subject),
      tenant: tenant ?? {},
      scopes: proof.scopes,
      until: Number.POSITIVE_INFINITY,
    };
  }
  const expires = owner?.tenant.apiKeys?.find(({ digest }) => digest === proof.digest)?.expires;
  const until = expires === undefined ? Number.POSITIVE_INFINITY : Date.parse(expires);
  return owner && now < until ? { ...owner, scopes: owner.tenant.scopes ?? [], until } : undefined;
}
