import fc from "fast-check";
import { afterEach, beforeAll, expect, test, vi } from "vitest";
import { SECOND } from "../src/base/time.ts";
import { nameOf } from "../src/tenants/credentials.ts";
import { advance, COLD } from "../src/worker/memory/freshness.ts";
import { Gate } from "../src/worker/memory/gate.ts";
import { Replica } from "../src/worker/memory/replica.ts";
import { Outage } from "../src/worker/outage.ts";
import { tenantSettings } from "./support/cards.ts";
import { runs, sized } from "./support/effort.ts";
import { configModule, digestOf, masterKey } from "./support/site.ts";

const BOUND = 30 * SECOND;
const IDS = ["a", "b", "c"];
let config;
beforeAll(async () => {
  ({ config } = await configModule(tenantSettings({ tenants: {} }), 1));
});
afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllGlobals();
});

/** What becomes of one call to the object: how long each leg takes, and whether it ends at all. */
const anyFate = fc.record({
  there: fc.constantFrom(0, 0, 5, 100, 1500, 6000),
  back: fc.constantFrom(0, 0, 5, 100, 1500, 6000),
  outcome: fc.constantFrom(...Array(8).fill("answered"), "error", "lost", "cancelled", "too far behind"),
});
const step = (weight, fields) => ({ weight, arbitrary: fc.record(fields) });
const [is, id] = [fc.constant, fc.constantFrom(...IDS)];
const anyStep = fc.oneof(
  step(8, { type: is("call"), id, hangsUpAfter: fc.constantFrom(undefined, undefined, undefined, 0, 50) }),
  step(2, { type: is("readPublic") }),
  step(3, { type: is("write"), id, here: fc.boolean() }),
  step(1, { type: is("revoke"), here: fc.boolean() }),
  step(6, { type: is("pass"), time: fc.constantFrom(1, 50, 900, 2500, 9000, 14_000, 29_000, 31_000) }),
  step(1, { type: is("stepClockBack") }),
);

/** The real replica and gate, on a simulated clock, with a model of the object behind a bad network. */
class World {
  time = 0;
  clockOffset = 1_800_000_000_000;
  timers = [];
  /** When each version of a tenant, and each key ring, was replaced, and when this isolate had acknowledged that. */
  versions = Object.fromEntries([...IDS, "keys"].map((name) => [name, [{}]]));
  log = [];
  pending = new Set();
  faults = [];
  served = 0;

  constructor(fates) {
    this.fates = fates;
    this.replica = new Replica();
    this.gate = new Gate(config, this.replica);
  }

  /** Timers die with the request that set them. */
  after(delay, action, owner = this.current) {
    const timer = { at: this.time + delay, action, owner };
    this.timers.splice(this.timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return timer;
  }

  async pass({ time }) {
    const end = this.time + time;
    while (this.timers[0]?.at <= end) {
      const { at, action, owner, isCleared } = this.timers.shift();
      [this.time, this.current] = [at, owner];
      if (isCleared || owner?.isDead) continue;
      action();
      await new Promise(setImmediate);
    }
    this.time = end;
  }

  answerTo({ publication, tenants, lookups }, isTooFarBehind) {
    const revision = this.versions.keys.length;
    const listingOf = (name) => ({
      id: name,
      state: "living",
      tenant: { apiKeys: [{ digest: digestOf(name) }], scopes: [`${this.versions[name].length}`] },
    });
    const nameFor = (name) => nameOf.apiKey(digestOf(name));
    return {
      publication:
        revision === publication
          ? undefined
          : {
              revision,
              expiresAt: Number.POSITIVE_INFINITY,
              documents: { card: { etag: `${revision}` } },
              gone: [],
            },
      signing: { period: { revision }, keys: [] },
      tenants: this.log.length,
      changed: tenants < 0 || isTooFarBehind ? undefined : this.log.slice(tenants).map(nameFor),
      answered: lookups.length,
      listings: IDS.filter((name) => lookups.flat().includes(nameFor(name))).map(listingOf),
      revoked: [],
      keys: [],
    };
  }

  read(question, request) {
    const { there, back, outcome } = this.fates[this.turn++ % this.fates.length];
    // A cancelled call loses even its deadline, as when the runtime ends a request in spite of waitUntil.
    if (outcome === "cancelled") this.kill(request);
    if (outcome === "lost") return new Promise(() => {});
    return new Promise((resolve, reject) =>
      this.after(there, () => {
        const answer = this.answerTo(question, outcome === "too far behind");
        this.after(back, () => (outcome === "error" ? reject(new Error("down")) : resolve(answer)));
      }),
    );
  }

  turn = 0;

  kill(request) {
    request.isDead = true;
    this.pending.delete(request);
  }

  async request(work, hangsUpAfter) {
    const request = { at: this.time, isKeptAlive: false };
    const visit = {
      bytesHeld: 0,
      wait: (delay) => new Promise((resolve) => this.after(delay, resolve)),
      store: () => ({ read: (question) => this.read(question, request) }),
      fallback: () => ({ get: async () => null }),
      secret: (name) => (name === "CARDSEAL_MASTER_KEY" ? masterKey(1) : undefined),
      inBackground: () => {
        request.isKeptAlive = true;
      },
    };
    this.pending.add(request);
    if (hangsUpAfter !== undefined)
      this.after(hangsUpAfter, () => request.isKeptAlive || this.kill(request), null);
    this.current = request;
    work(visit, request)
      .catch((error) => error instanceof Outage || this.faults.push(error))
      .finally(() => this.pending.delete(request));
    await new Promise(setImmediate);
  }

  judge(name, version, request) {
    const { replacedAt = this.time, acknowledgedAt = Number.POSITIVE_INFINITY } =
      this.versions[name][version - 1];
    if (this.time - replacedAt > BOUND)
      this.faults.push(`${name} was served ${this.time - replacedAt} ms after it changed`);
    if (acknowledgedAt < request.at)
      this.faults.push(`${name} was served by the isolate that had changed it`);
    this.served++;
  }

  call({ id, hangsUpAfter }) {
    return this.request(async (visit, request) => {
      const { tenant } = await this.gate.admit(config.agents[0], [id], visit);
      this.judge(id, Number(tenant.scopes[0]), request);
      this.judge("keys", this.replica.signing.period.revision, request);
    }, hangsUpAfter);
  }

  readPublic() {
    return this.request(async (visit, request) => {
      if (!this.replica.knows("card", visit, Date.now())) await this.replica.awaitDocument("card", visit);
      // While the object cannot be reached, the public card is served for as long as its signatures last.
      if (this.replica.publication.current && !this.replica.isUnreachable)
        this.judge("keys", this.replica.publication.current.revision, request);
    });
  }

  async write({ id, here }) {
    const replaced = Object.assign(this.versions[id].at(-1), { replacedAt: this.time });
    this.versions[id].push({});
    if (id !== "keys") this.log.push(id);
    if (!here) return;
    await this.request(async (visit) => {
      await this.replica.followWrite(visit);
      replaced.acknowledgedAt = this.time;
    });
  }

  revoke({ here }) {
    return this.write({ id: "keys", here });
  }

  stepClockBack() {
    this.clockOffset -= 3600 * SECOND;
  }
}

test("whatever happens to calls and requests, nothing outdated is served past the bound, and no waiter hangs", async () => {
  let world;
  let served = 0;
  const { setTimeout: realSetTimeout, clearTimeout: realClearTimeout } = globalThis;
  const digest = (_, bytes) => Promise.resolve(Buffer.from(digestOf(Buffer.from(bytes)).slice(7), "hex"));
  vi.spyOn(crypto.subtle, "digest").mockImplementation(digest);
  vi.spyOn(console, "warn").mockImplementation(() => {});
  const realNow = Date.now;
  const property = fc.asyncProperty(
    fc.array(anyFate, { minLength: 5, maxLength: 20 }),
    fc.array(anyStep, { minLength: 40, maxLength: 60 }),
    async (fates, steps) => {
      world = new World(fates);
      Date.now = () => world.time + world.clockOffset;
      vi.stubGlobal("setTimeout", (action, delay) => world.after(delay, action));
      vi.stubGlobal("clearTimeout", (timer) => Object.assign(timer, { isCleared: true }));
      try {
        for (const { type, ...details } of steps) await world[type](details);
        await world.pass({ time: BOUND });
      } finally {
        Date.now = realNow;
        Object.assign(globalThis, { setTimeout: realSetTimeout, clearTimeout: realClearTimeout });
      }
      expect(world.faults).toEqual([]);
      expect(world.pending.size, "requests that still wait").toBe(0);
      served += world.served;
    },
  );
  await fc.assert(property, runs(500, 100));
  expect(served).toBeGreaterThan(sized(1000, 5000));
});

test("an answer that a later one has overtaken changes nothing", () => {
  const answer = (number, changed) => ({
    type: "answered",
    call: { number, at: number },
    tenants: number,
    changed,
  });
  const state = advance(COLD, answer(2, ["a"]));
  for (const late of [answer(1, []), answer(1, undefined), { type: "failed", call: { number: 1, at: 1 } }])
    expect(advance(state, late)).toBe(state);
});
