import assert from "node:assert/strict";
import fc from "fast-check";
import { expect, test } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../src/base/time.ts";
import { isPublished, maxAgeAt, nextDuty, signingKeys } from "../src/keys/ring.ts";
import { advance } from "../src/keys/transitions.ts";
import { runs, sized } from "./support/effort.ts";

const anyPolicy = fc
  .record({
    algorithm: fc.constantFrom("ES256", "ES256", "ES256", "EdDSA"),
    rotateEvery: fc.constantFrom(MINUTE, HOUR, 3 * DAY, 90 * DAY),
    overlap: fc.constantFrom(0, MINUTE, HOUR, 14 * DAY),
    maxAge: fc.constantFrom(0, 5 * MINUTE, HOUR, DAY),
    spare: fc.constantFrom(0, HOUR, 7 * DAY),
  })
  .map(({ spare, ...policy }) => ({ ...policy, signatureLifetime: 2 * policy.maxAge + 2 * MINUTE + spare }));

const weighted = (weight, fields) => ({ weight, arbitrary: fc.record(fields) });
const is = fc.constant;
const anyStep = fc.oneof(
  weighted(8, {
    type: is("wait"),
    time: fc.constantFrom(
      SECOND,
      29 * SECOND,
      4 * MINUTE,
      9 * MINUTE,
      11 * MINUTE,
      16 * MINUTE,
      59 * MINUTE,
      23 * HOUR,
      8 * DAY,
      200 * DAY,
    ),
    alarms: fc.boolean(),
  }),
  weighted(10, {
    type: is("verify"),
    viaStaleIsolate: fc.tuple(fc.boolean(), fc.boolean()),
    newCard: fc.boolean(),
  }),
  weighted(4, { type: is("rotate"), force: fc.constantFrom(false, false, false, false, true) }),
  weighted(1, { type: is("revoke"), pick: fc.nat() }),
  weighted(1, { type: fc.constantFrom("revoke-all", "backup", "restore") }),
  weighted(2, { type: is("deploy"), policy: anyPolicy }),
);

/** The real ring, an isolate that lags it by up to 30 s, and verifiers with caches. */
class World {
  ring = { keys: [], period: undefined };
  now = 1_800_000_000_000;
  minted = 0;
  revoked = new Set();
  /** Keys that began to sign before they were ready, because they were forced to or a key was revoked. */
  hurried = new Set();
  checks = 0;
  // None refetches on an unknown kid, which is harsher than jose and PyJWT. `own` is how long each
  // keeps a JWKS by itself, on top of an HTTP cache that honours max-age.
  verifiers = [10 * MINUTE, 5 * MINUTE, 0].flatMap((own) => [
    { own, viaCache: true },
    { own, viaCache: false },
  ]);

  constructor(policy) {
    this.policy = policy;
  }

  async apply(command) {
    const mint = async (alg) => ({ kid: `k${this.minted++}`, alg, publicJwk: {}, sealed: "sealed" });
    const outcome = await advance(this.ring, command, { policy: this.policy, now: this.now, mint });
    if (outcome.type !== "changed") return;
    const before = this.ring;
    this.ring = { keys: outcome.keys, period: outcome.period };
    const mayHurry = command.force || command.type.startsWith("revoke") || command.type === "restore";
    for (const key of outcome.keys) {
      const old = before.keys.find(({ kid }) => kid === key.kid);
      if (key.state === "active" && key.readyAt > this.now && mayHurry) this.hurried.add(key.kid);
      if (key.state === "revoked") this.revoked.add(key.kid);
      else assert(!this.revoked.has(key.kid), "a revoked key came back");
      if (old && (key.signedUntil < old.signedUntil || key.readyAt < old.readyAt))
        throw new Error("a promise was shortened");
      if (key.sealed && !["next", "active", "retiring"].includes(key.state))
        throw new Error("a private key outlived its use");
    }
    const states = outcome.keys.map(({ state }) => state);
    expect([
      states.filter((state) => state === "active").length,
      states.filter((state) => state === "next").length,
    ]).toEqual([1, 1]);
    expect(signingKeys(outcome.keys).length).toBeLessThanOrEqual(2);
    expect(outcome.period.revision).toBeGreaterThan(before.period?.revision ?? 0);
  }

  async read(mayBeStale) {
    const { isolate, now } = this;
    if (mayBeStale && isolate && now - isolate.at < 30 * SECOND && now < isolate.period.expiresAt)
      return isolate;
    await this.apply({ type: "catch-up" });
    const { keys, period } = this.ring;
    assert(period.expiresAt > now, "an expired card was served");
    const served = {
      at: now,
      period,
      signers: signingKeys(keys).map(({ kid }) => kid),
      jwks: keys.filter(isPublished).map(({ kid }) => kid),
    };
    if (mayBeStale) this.isolate = served;
    return served;
  }

  async cached(copy, mayBeStale) {
    if (copy && this.now < copy.until) return copy;
    const served = await this.read(mayBeStale);
    return { ...served, until: this.now + maxAgeAt(served.period, this.now) * SECOND };
  }

  async verify({ viaStaleIsolate: [staleCard, staleJwks], newCard }) {
    for (const verifier of this.verifiers) {
      verifier.card = await this.cached(newCard ? undefined : verifier.card, staleCard);
      if (!verifier.keys || this.now >= verifier.keysUntil) {
        verifier.keys = await this.cached(verifier.viaCache ? verifier.keys : undefined, staleJwks);
        verifier.keysUntil = this.now + verifier.own;
      }
      const { signers, period } = verifier.card;
      assert(period.expiresAt > this.now, "a cache kept a card past its signatures");
      if (signers.some((kid) => this.revoked.has(kid) || this.hurried.has(kid))) continue;
      // Every signer must be known, since Python's verifier stops at the first that is not.
      assert(
        signers.every((kid) => verifier.keys.jwks.includes(kid)),
        "a verifier lacks a key",
      );
      this.checks++;
    }
  }

  async wait({ time, alarms }) {
    const end = this.now + time;
    for (let rung = 0; alarms && rung < 12 && nextDuty(this.ring, this.policy) <= end; rung++) {
      this.now = Math.max(this.now, nextDuty(this.ring, this.policy));
      const { period } = this.ring;
      await this.apply({ type: "catch-up" });
      expect(this.ring.period, "the alarm rang for nothing").not.toBe(period);
    }
    this.now = end;
  }

  async step(step) {
    const { keys } = this.ring;
    if (step.type === "wait" || step.type === "verify") await this[step.type](step);
    else if (step.type === "deploy") this.policy = step.policy;
    else if (step.type === "backup") this.backup = keys;
    else if (step.type === "restore")
      await this.apply({ type: "restore", keys: this.backup ?? [], withKeys: true });
    else await this.apply({ ...step, reason: "test", kid: keys[step.pick % keys.length]?.kid });
  }
}

test("through random histories no caching verifier fails, no expired card is served and no revoked key returns", async () => {
  let checks = 0;
  const property = fc.asyncProperty(
    anyPolicy,
    fc.array(anyStep, { minLength: 10, maxLength: 50, size: "max" }),
    async (policy, steps) => {
      const world = new World(policy);
      for (const step of steps) await world.step(step);
      checks += world.checks;
    },
  );
  await fc.assert(property, runs(3000));
  expect(checks).toBeGreaterThan(sized(10_000, 100_000));
});
