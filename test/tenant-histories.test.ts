import fc from "fast-check";
import { afterAll, beforeAll, expect } from "vitest";
import { withTokens } from "./support/cards.ts";
import { longTest, runs } from "./support/effort.ts";
import { startProvider } from "./support/provider.ts";
import { digestOf, keyOf, Site, withKey } from "./support/site.ts";

const IDS = ["a", "b"];
const KEYS = ["k1", "k2", "k3", "k4", "k5"];
const SUBJECTS = [...IDS, "org"];
const HISTORIES = runs(40);

let provider;
const tokens = {};
beforeAll(async () => {
  provider = await startProvider();
  for (const org of SUBJECTS) tokens[org] = await provider.bearer({ org });
});
afterAll(() => provider.stop());

const id = fc.constantFrom(...IDS);
const key = fc.constantFrom(...KEYS);
const anyTenant = fc.record(
  {
    keys: fc.uniqueArray(key, { maxLength: 2 }),
    subject: fc.constantFrom(...SUBJECTS),
    disabled: fc.boolean(),
  },
  { requiredKeys: [] },
);
const step = (weight, type, fields = {}) => ({
  weight,
  arbitrary: fc.record({ type: fc.constant(type), ...fields }),
});
const anyStep = fc.oneof(
  step(5, "put", { id, tenant: anyTenant, inBatch: fc.boolean() }),
  step(4, "addKey", { id, key }),
  step(2, "revokeKey", { id, key }),
  step(1, "remove", { id }),
  step(2, "release", { id }),
  step(1, "deploy", { id, key, subject: fc.constantFrom(undefined, ...SUBJECTS) }),
  step(1, "rollBack"),
  step(3, "backUp"),
  step(4, "restore", { pick: fc.nat() }),
  step(2, "loseStore"),
);

const written = ({ keys, subject, disabled }) => ({
  apiKeys: keys?.map((name) => digestOf(keyOf(name))),
  subjects: subject && { oauth: [subject] },
  disabled,
});

/**
 * The model is a diary of acknowledged commands. A store knows its own and those of each backup that
 * it was given, and for every question the latest entry that speaks of it has the answer.
 */
class World {
  diary = [];
  backups = [];
  configs = [{}];
  turn = 0;
  served = 0;

  get config() {
    return this.configs.at(-1);
  }

  get settings() {
    const tenants = Object.entries(this.config).map(([id, tenant]) => [id, written(tenant)]);
    return JSON.parse(
      JSON.stringify(
        withTokens(provider.auth, {
          tenants: Object.fromEntries(tenants),
          lint: { ignore: ["private-host"] },
        }),
      ),
    );
  }

  note(...entries) {
    this.turn++;
    for (const entry of entries) this.diary.push({ ...entry, turn: this.turn });
  }

  latest(id, fact) {
    const entry = this.diary.findLast((each) => each.id === id && (each.fact === fact || each.wipes));
    return entry?.fact === fact ? entry.value : undefined;
  }

  isRevoked(key) {
    return this.diary.some(({ revoked }) => revoked === key);
  }

  storedKeys(id) {
    return KEYS.filter((key) => this.latest(id, key) === true && !this.isRevoked(key));
  }

  /** Each living tenant, with what it owns. A stored one whose id the config has too is in both. */
  get tenants() {
    return IDS.flatMap((id) => {
      const record = this.latest(id, "record") ?? "released";
      const configured = this.config[id];
      if (record === "deleted" || (record === "released" && !configured)) return [];
      if (record === "released") return { id, ...configured };
      const stored = {
        id,
        ...record,
        keys: this.storedKeys(id),
        disabled: this.latest(id, "disabled") === true,
      };
      return configured
        ? [stored, { id, ...configured }].map((each) => ({ ...each, isInBoth: true }))
        : stored;
    });
  }

  async succeeds(...request) {
    const { status, text } = await this.site.admin(...request);
    expect([200, 404, 409, 422], text).toContain(status);
    return status === 200;
  }

  /** A command that leaves a tenant's ETag as it was wrote nothing, so a backup's record may still be the later one. */
  async writes(id, ...request) {
    const etag = async () => (await this.site.admin("GET", `/tenants/${id}`)).headers.etag;
    const before = await etag();
    const isDone = await this.succeeds(...request);
    return { isDone, isWritten: before !== (await etag()) };
  }

  async put({ id, tenant, inBatch }) {
    const request = inBatch
      ? ["POST", "/tenants", { put: [{ id, tenant: written(tenant) }] }]
      : ["PUT", `/tenants/${id}`, written(tenant)];
    if (!(await this.writes(id, ...request)).isWritten) return;
    const [held, wasDisabled] = [this.storedKeys(id), this.latest(id, "disabled")];
    const { keys = held, subject, disabled = inBatch ? wasDisabled : undefined } = tenant;
    const changed = KEYS.filter((key) => keys.includes(key) !== held.includes(key));
    this.note(
      { id, fact: "record", value: { subject } },
      ...changed.map((key) => ({ id, fact: key, value: keys.includes(key) })),
      ...(disabled === wasDisabled ? [] : [{ id, fact: "disabled", value: disabled }]),
    );
  }

  async addKey({ id, key }) {
    const isNew = !this.storedKeys(id).includes(key);
    if ((await this.writes(id, "POST", `/tenants/${id}/keys`, { digest: digestOf(keyOf(key)) })).isWritten)
      this.note(
        { id, fact: "record", value: this.latest(id, "record") },
        ...(isNew ? [{ id, fact: key, value: true }] : []),
      );
  }

  async revokeKey({ id, key }) {
    const { isDone, isWritten } = await this.writes(id, "POST", `/tenants/${id}/keys/revoke`, {
      key: digestOf(keyOf(key)),
    });
    if (isDone)
      this.note(
        { revoked: key },
        ...(isWritten ? [{ id, fact: "record", value: this.latest(id, "record") }] : []),
      );
  }

  async remove({ id }) {
    if (await this.succeeds("DELETE", `/tenants/${id}`))
      this.note({ id, fact: "record", value: "deleted", wipes: true });
  }

  async release({ id }) {
    if (await this.succeeds("DELETE", `/tenants/${id}?release=true`))
      this.note({ id, fact: "record", value: "released", wipes: true });
  }

  async deploy({ id, key, subject }) {
    this.configs.push({ [id]: { keys: [key], subject } });
    await this.site.deploy(this.settings);
  }

  async rollBack() {
    if (this.configs.length === 1) return;
    this.configs.pop();
    await this.site.deploy(this.settings);
  }

  async backUp() {
    const parts = [];
    for (let cursor = ""; cursor !== null; ) {
      const { next, ...part } = (await this.site.admin("GET", `/backup${cursor && `?cursor=${cursor}`}`))
        .json;
      parts.push(part);
      cursor = next;
    }
    this.backups.push({ parts, diary: [...this.diary] });
  }

  async restore({ pick }) {
    const { parts = [], diary = [] } = this.backups[pick % this.backups.length] ?? {};
    for (const part of parts) expect((await this.site.admin("POST", "/restore", part)).status).toBe(200);
    // A tenant that lives in the backup and has moved to the config is skipped, and restore says so.
    const isSkipped = (id) =>
      this.config[id] &&
      typeof diary.findLast((entry) => entry.id === id && entry.fact === "record")?.value === "object";
    const learnt = diary.filter(({ id }) => !isSkipped(id));
    this.diary = [...new Set([...this.diary, ...learnt])].sort((a, b) => a.turn - b.turn);
  }

  async loseStore() {
    await this.site?.close();
    this.site = await Site.start(this.settings, { shared: true, deployed: true });
    this.diary = [];
  }

  async check() {
    const { tenants } = this;
    const credentialsOf = ({ id, keys, subject = id }) => [
      ...keys.filter((key) => !this.isRevoked(key)),
      subject,
    ];
    const ownersOf = (name) => tenants.filter((tenant) => credentialsOf(tenant).includes(name));
    const { healthy } = await this.site.status();
    for (const name of [...KEYS, ...SUBJECTS]) {
      const got = await this.site.whoIs(tokens[name] ?? withKey(name));
      const [owner, rival] = ownersOf(name);
      const isTroubled =
        owner && (owner.isInBoth || credentialsOf(owner).some((each) => ownersOf(each).length > 1));
      if (!owner || rival || owner.isInBoth) expect(got, `${name} has no single owner`).toBeTypeOf("number");
      else if (!isTroubled || got !== 503) expect(got, name).toBe(owner.disabled ? 403 : owner.id);
      if (rival) expect(healthy, `status knows that ${name} has two owners`).toBe(false);
      if (typeof got === "string") this.served++;
    }
  }
}

longTest(
  "through any history of writes, deploys, backups and restores, each credential opens its owner's card and no other",
  async () => {
    let served = 0;
    const property = fc.asyncProperty(fc.array(anyStep, { minLength: 50, maxLength: 50 }), async (steps) => {
      const world = new World();
      try {
        await world.loseStore();
        for (const { type, ...details } of steps) {
          await world[type](details);
          await world.check();
        }
        served += world.served;
      } finally {
        await world.site.close();
      }
    });
    await fc.assert(property, { ...HISTORIES, endOnFailure: true });
    expect(served).toBeGreaterThan(30 * HISTORIES.numRuns);
  },
);
