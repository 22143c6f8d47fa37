import { setTimeout } from "node:timers/promises";
import { summarize } from "../../api/problem.ts";
import { isError } from "../../base/findings.ts";
import { quote } from "../../base/json.ts";
import { type Change, diffCards } from "../../card/diff.ts";
import type { Card } from "../../card/types.ts";
import type { Config, Scheme, ServedAgent } from "../../config/config.ts";
import { admit, type Grant, namesToLookUp } from "../../tenants/admit.ts";
import { Composer } from "../../tenants/composer.ts";
import { configuredIn, Directory, type Lookup } from "../../tenants/directory.ts";
import { type Denial, REFUSALS, type Refusal } from "../../tenants/refusal.ts";
import { shortDigest } from "../../tenants/schema.ts";
import { Authenticator, type Passed } from "../../worker/auth/authenticator.ts";
import { Outage } from "../../worker/outage.ts";
import type { Surroundings } from "../../worker/surroundings.ts";

export interface Step {
  /** What the step is about: an `auth` entry's name, or a later stage. */
  about: string;
  ok: boolean;
  message: string;
  fix?: string | undefined;
}

export interface Explanation {
  /** What the Worker would answer. */
  status: number;
  steps: Step[];
  tenant?: string;
  profiles?: string[];
  card?: Card;
  /** How the caller's card differs from the public one. */
  changes?: Change[];
}

const listed = (names: readonly string[]): string => names.map(quote).join(", ") || "none";

/** Takes credentials through the Worker's own checks, and notes what each makes of them. `lookUp` asks the store. */
export async function explainAdmission(
  values: readonly string[],
  config: Config,
  agent: ServedAgent,
  secret: Surroundings["secret"],
  lookUp: (names: string[]) => Promise<Lookup>,
): Promise<Explanation> {
  const steps: Step[] = [];
  const refuse = (about: string, { status, reason, fix, scopes }: Refusal): Explanation => {
    steps.push({
      about,
      ok: false,
      message: `Refused: ${reason}${scopes ? `; it needs ${listed(scopes)}` : ""}.`,
      fix,
    });
    return { status, steps };
  };
  if (!values.some(Boolean)) {
    const places = agent.schemes.map(({ name, carrier }) => `${quote(name)} (${carrier.in} ${carrier.name})`);
    const fix = `Send it where one of these reads it: ${places.join(", ")}.`;
    return refuse("request", { status: 401, reason: "no credential", fix });
  }

  const authenticator = new Authenticator(config, (scheme, outcome) => steps.push(stepFor(scheme, outcome)));
  const surroundings: Surroundings = {
    bytesHeld: 1,
    secret,
    fetcher: () => fetch,
    inBackground: () => {},
    wait: setTimeout,
  };
  const caller = await authenticator.authenticate(agent, values, surroundings).catch((error: unknown) => {
    if (error instanceof Outage) return error;
    throw error;
  });
  if (caller instanceof Outage)
    return refuse("provider", {
      ...caller,
      fix: "Check the entry's addresses, and that its secret is in this shell's environment.",
    });
  if (caller.refusal)
    return steps.some(({ ok }) => !ok)
      ? { status: caller.refusal.status, steps }
      : refuse("request", caller.refusal);

  const stored = await lookUp(namesToLookUp(caller.proofs, configuredIn(config)));
  const grant = admit(caller.proofs, agent, new Directory(config, stored), Date.now());
  if (grant === REFUSALS.otherAgent)
    return refuse("tenant", {
      ...grant,
      fix: `This is the agent ${quote(agent.name)}, and --agent NAME tries another. ${grant.fix}`,
    });
  if ("status" in grant) return refuse("tenant", grant);
  steps.push(...stepsOf(grant, config));

  const { card, findings } = new Composer(config, agent).cardOf(grant.id, grant.tenant, grant.profiles);
  if (!card)
    return refuse("card", { ...REFUSALS.brokenCard, fix: findings.filter(isError).map(summarize).join(" ") });
  const { changes } = diffCards(agent.card, card);
  return { status: 200, steps, tenant: grant.id, profiles: grant.profiles, card, changes };
}

function stepFor({ name: about }: Scheme, outcome: Passed | Denial): Step {
  if ("reason" in outcome)
    return { about, ok: false, message: `Refused: ${outcome.reason}.`, fix: outcome.fix };
  const { proof, token } = outcome;
  const message =
    proof.kind === "token"
      ? `A valid token for the subject ${quote(proof.subject)}. Its scopes: ${listed(token?.scopes ?? [])}. Of the card's and the profiles', that gives it: ${listed(proof.scopes)}.`
      : `${proof.kind === "apiKey" ? "An API key" : "A certificate"} with the digest ${shortDigest(proof.digest)}.`;
  return { about, ok: true, message };
}

function stepsOf({ id, tenant, profiles }: Grant, config: Config): Step[] {
  const kept = Object.hasOwn(config.tenants, id) ? "is in the config" : "is in the store";
  const how = tenant === config.unlistedTenants ? "is admitted by unlistedTenants" : kept;
  const steps = [
    {
      about: "tenant",
      ok: true,
      message: `The tenant ${quote(id)} ${how}, and meets the card's requirements.`,
    },
  ];
  for (const [name, { scope, claims }] of Object.entries(config.profiles)) {
    const asked = [
      scope ? `the scope ${quote(scope)}` : [],
      claims ? `the claims ${JSON.stringify(claims)}` : [],
    ].flat();
    const byScope = profiles.includes(name) ? "applies: the caller has" : "does not apply: the caller lacks";
    const why = tenant.profiles?.includes(name)
      ? "applies: the tenant lists it"
      : asked.length > 0 && `${byScope} ${asked.join(" and ")}`;
    if (why) steps.push({ about: "profile", ok: true, message: `${quote(name)} ${why}.` });
  }
  return steps;
}
