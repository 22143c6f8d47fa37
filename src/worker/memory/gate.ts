import { LRUCache } from "lru-cache";
import { KiB, MiB } from "../../base/limits.ts";
import { DAY, holds, SECOND } from "../../base/time.ts";
import type { Config, ServedAgent } from "../../config/config.ts";
import { admit, credentialOf, type Grant, namesToLookUp } from "../../tenants/admit.ts";
import { configuredIn, Directory, type Lookup } from "../../tenants/directory.ts";
import type { Refusal } from "../../tenants/refusal.ts";
import type { Agent } from "../../tenants/site.ts";
import { Authenticator, type Caller } from "../auth/authenticator.ts";
import type { Visit } from "../visit.ts";
import type { Memo } from "./freshness.ts";
import type { Replica } from "./replica.ts";

/** `serial` tells one admission from another, so that a card can be kept for it without keeping the tenant's record. */
export type Admission = Grant & { serial: number };
export type Verdict = Admission | Refusal;

/**
 * A tenant that was put a moment ago must not be refused for long, so a refusal needs a more recent answer from the
 * object than a grant does.
 */
const REFUSAL_STALE_AFTER = SECOND;

/** Keeps what was admitted apart from what was refused, so that strangers cannot crowd customers out. */
class Memory<Value extends object> {
  readonly #admitted = new LRUCache<string, Value>({ max: 5000, maxSize: 5 * MiB });
  readonly #refused = new LRUCache<string, Value>({ max: 5000, maxSize: MiB });

  get(key: string): Value | undefined {
    return this.#admitted.get(key) ?? this.#refused.get(key);
  }

  set(key: string, value: Value, verdict: Verdict, size: number): void {
    const [to, from] =
      "status" in verdict ? [this.#refused, this.#admitted] : [this.#admitted, this.#refused];
    if (to.peek(key) === value) return;
    from.delete(key);
    to.set(key, value, { size: key.length + size + KiB / 4 });
  }
}

/** Decides who a caller is. It authenticates the credentials, has the object look them up, admits, and remembers each step. */
export class Gate {
  readonly #authenticator: Authenticator;
  readonly #configured: Lookup;
  #serial = 0;
  /** The callers, by agent and by the credentials exactly as they were presented. */
  readonly #callers = new Memory<Caller>();
  /** The verdicts, by agent and by the caller's id, which all tokens of one tenant share. */
  readonly #verdicts = new Memory<Memo & { verdict: Verdict; day: number }>();

  constructor(
    private readonly config: Config,
    private readonly replica: Replica,
  ) {
    this.#authenticator = new Authenticator(config);
    this.#configured = configuredIn(config);
  }

  /**
   * Decides on a caller. `values` are what the request presents for each of the agent's schemes. It throws an `Outage`
   * if it cannot decide.
   */
  async admit(agent: ServedAgent, values: readonly string[], visit: Visit): Promise<Verdict> {
    // The key includes each value's length, so that two different sets of values cannot make the same key.
    const key = `${agent.name} ${values.map((value) => `${value.length}:${value}`).join("")}`;
    visit.bytesHeld += 4 * KiB + key.length;
    const known = this.#callers.get(key);
    const caller =
      known && holds(known, Date.now())
        ? known
        : await this.#authenticator.authenticate(agent, values, visit);
    const verdict = caller.refusal ?? (await this.#verdictOn(agent, caller, visit));
    this.#callers.set(key, caller, verdict, caller.id.length);
    return verdict;
  }

  async #verdictOn(agent: Agent, caller: Caller, visit: Visit): Promise<Verdict> {
    const id = `${agent.name} ${caller.id}`;
    const { proofs } = caller;
    const known = this.#verdicts.get(id);
    // A verdict lasts for one day at most, since the lookup is how the object learns that a credential is in use.
    const day = Math.floor(Date.now() / DAY);
    if (known?.day === day && this.replica.isCurrent(known)) {
      const { verdict } = known;
      await this.replica.confirm(visit, "status" in verdict ? REFUSAL_STALE_AFTER : undefined);
      if (this.replica.isCurrent(known) && ("status" in verdict || Date.now() < verdict.until))
        return verdict;
    }
    const names = namesToLookUp(proofs, this.#configured);
    const { stored, call } = await this.replica.lookUp(names, visit, proofs.map(credentialOf));
    const directory = new Directory(this.config, stored, this.#configured);
    const verdict = { ...admit(proofs, agent, directory, Date.now()), serial: this.#serial++ };
    this.#verdicts.set(id, { verdict, names, call, day }, verdict, JSON.stringify(verdict).length);
    return verdict;
  }
}
