import type { Algorithm } from "./ring.ts";
import {
  byAge,
  cachedUntil,
  isPublished,
  type Key,
  type KeyMaterial,
  type KeyRing,
  keyIn,
  nextDuty,
  nextPeriod,
  type Period,
  type Policy,
  rotationDue,
  signingKeys,
  VERIFIER_CACHE,
} from "./ring.ts";

export type Command =
  | { type: "catch-up" }
  | { type: "rotate"; force: boolean }
  | { type: "revoke"; kid: string; reason: string }
  | { type: "revoke-all"; reason: string }
  | { type: "restore"; keys: readonly Key[]; withKeys: boolean };

export interface KeyEvent {
  action: "created" | "activated" | "retiring" | "destroyed" | "retired" | "revoked" | "restored";
  kid: string;
}

export type Outcome =
  | { type: "unchanged" }
  | { type: "not-ready"; readyAt: number }
  | { type: "unknown-key" }
  | { type: "changed"; keys: Key[]; period: Period; events: KeyEvent[] };

export interface Moment {
  policy: Policy;
  now: number;
  mint(algorithm: Algorithm): Promise<KeyMaterial>;
}

/** The key ring's state machine. It never alters `ring`, and a change always needs a new publication. */
export async function advance(ring: KeyRing, command: Command, moment: Moment): Promise<Outcome> {
  const { policy, now } = moment;
  const draft = new Draft(ring, moment);
  const next = keyIn(draft.keys, "next");
  if (command.type === "rotate") {
    if (next && now < next.readyAt && !command.force) return { type: "not-ready", readyAt: next.readyAt };
    draft.stepDown();
  } else if (command.type === "revoke") {
    const key = draft.keys.find(({ kid }) => kid === command.kid);
    if (key === undefined) return { type: "unknown-key" };
    draft.revoke(key, command.reason, now);
  } else if (command.type === "revoke-all") {
    for (const key of draft.keys.filter(isPublished)) draft.revoke(key, command.reason, now);
  } else if (command.type === "restore") {
    draft.restore(command.keys, command.withKeys);
  }
  if (draft.events.length === 0 && now < nextDuty(ring, policy)) return { type: "unchanged" };

  // A command leaves the scheduled rotation to the next catch-up, so one step never rotates twice.
  if (command.type === "catch-up" && next && now >= rotationDue(draft.keys, policy)) draft.stepDown();
  await draft.fillVacancies();
  draft.endRetirements();
  const period = nextPeriod(ring.period, policy, now);
  for (const key of signingKeys(draft.keys)) key.signedUntil = Math.max(key.signedUntil, period.expiresAt);
  return { type: "changed", keys: draft.keys.sort(byAge), period, events: draft.events };
}

/**
 * Decides what a restore does with a backup's key. What this ring knows of the key wins, unless the backup knows that
 * it was revoked.
 */
export function fateOf(
  saved: Key,
  mine: Key | undefined,
  withKeys: boolean,
): "known" | "revoked" | "withheld" | "restored" {
  if (mine && saved.state === "revoked") return mine.state === "revoked" ? "known" : "revoked";
  if (mine && (!mine.isWithheld || mine.state === "revoked" || saved.isWithheld)) return "known";
  if (withKeys || !isPublished(saved)) return "restored";
  return mine ? "known" : "withheld";
}

/** A copy of the ring that one step works on. */
class Draft {
  readonly keys: Key[];
  readonly events: KeyEvent[] = [];
  readonly #moment: Moment;
  /**
   * When a key that enters the JWKS now will have reached every verifier. A first JWKS needs no wait, because nobody
   * has cached an earlier one.
   */
  readonly #readyAt: number;

  constructor({ keys, period }: KeyRing, moment: Moment) {
    this.keys = keys.map((key) => ({ ...key }));
    this.#moment = moment;
    this.#readyAt = period === undefined ? moment.now : cachedUntil(period, moment.now) + VERIFIER_CACHE;
  }

  /** Makes the active key the only retiring key that signs, and leaves the active place empty. */
  stepDown(): void {
    const { now, policy } = this.#moment;
    const active = keyIn(this.keys, "active");
    if (active === undefined) return;
    for (const key of signingKeys(this.keys)) if (key !== active) this.#destroy(key);
    this.#change(active, "retiring", {
      state: "retiring",
      rotatedAt: now,
      cosignUntil: now + policy.overlap,
    });
  }

  revoke(key: Key, reason: string, revokedAt: number): void {
    if (key.state === "revoked") return;
    const endedAt = key.endedAt ?? this.#moment.now;
    this.#change(key, "revoked", { state: "revoked", sealed: undefined, endedAt, revokedAt, reason });
  }

  restore(saved: readonly Key[], withKeys: boolean): void {
    const { now } = this.#moment;
    const known = new Map(this.keys.map((key) => [key.kid, key]));
    for (const key of saved.toSorted(byAge)) {
      const mine = known.get(key.kid);
      const fate = fateOf(key, mine, withKeys);
      if (mine && fate === "revoked") this.revoke(mine, key.reason ?? "", key.revokedAt ?? now);
      if (fate === "known" || fate === "revoked") continue;
      if (mine) this.keys.splice(this.keys.indexOf(mine), 1);
      const copy: Key =
        fate === "withheld"
          ? { ...key, state: "retired", sealed: undefined, endedAt: now, isWithheld: true }
          : { ...key };
      const next = keyIn(this.keys, "next");
      if (copy.state === "active") this.stepDown();
      if (copy.state === "next" && next) this.#retire(next);
      if (copy.state === "next") copy.readyAt = Math.max(key.readyAt, this.#readyAt);
      if (copy.state === "retiring" && signingKeys(this.keys).some(({ state }) => state === "retiring")) {
        copy.sealed = undefined;
      }
      this.keys.push(copy);
      this.events.push({ action: "restored", kid: key.kid });
    }
  }

  async fillVacancies(): Promise<void> {
    const { now, policy } = this.#moment;
    if (!keyIn(this.keys, "active")) {
      this.#change(keyIn(this.keys, "next") ?? (await this.#create()), "activated", {
        state: "active",
        activatedAt: now,
      });
    }
    // A key that has never signed can be dropped at once. That is how a new algorithm comes in.
    const next = keyIn(this.keys, "next");
    if (next && next.alg !== policy.algorithm) this.#retire(next);
    if (!keyIn(this.keys, "next")) await this.#create();
  }

  endRetirements(): void {
    const { now } = this.#moment;
    for (const key of this.keys.filter(({ state }) => state === "retiring")) {
      if (key.sealed !== undefined && now >= (key.cosignUntil ?? 0)) this.#destroy(key);
      if (key.sealed === undefined && now >= key.signedUntil) this.#retire(key);
    }
  }

  async #create(): Promise<Key> {
    const { now, policy, mint } = this.#moment;
    const material = await mint(policy.algorithm);
    const key: Key = { ...material, state: "next", createdAt: now, readyAt: this.#readyAt, signedUntil: 0 };
    this.keys.push(key);
    this.events.push({ action: "created", kid: key.kid });
    return key;
  }

  #destroy(key: Key): void {
    this.#change(key, "destroyed", {
      sealed: undefined,
      cosignUntil: Math.min(key.cosignUntil ?? 0, this.#moment.now),
    });
  }

  #retire(key: Key): void {
    this.#change(key, "retired", { state: "retired", sealed: undefined, endedAt: this.#moment.now });
  }

  #change(key: Key, action: KeyEvent["action"], changes: Partial<Key>): void {
    Object.assign(key, changes);
    this.events.push({ action, kid: key.kid });
  }
}
