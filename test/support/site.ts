import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { verifyAgentCardSignature } from "@a2a-js/sdk";
import { Miniflare } from "miniflare";
import { expect, onTestFinished, vi } from "vitest";
import { compileConfig } from "../../src/config/compile.ts";
import { headersOf, tenantSettings } from "./cards.ts";
import { folder } from "./scratch.ts";
import { freePort } from "./workerd.js";

export const ADMIN = "admin-token-for-tests-only-0123456789";
export const masterKey = (n) => Buffer.alloc(32, n).toString("base64url");
export const SECRETS = { CARDSEAL_ADMIN_TOKEN: ADMIN, CARDSEAL_MASTER_KEY: masterKey(1) };
export const CARD = "/.well-known/agent-card.json";
export const JWKS = "/.well-known/jwks.json";

export const keyOf = (tenant) => `key-of-${encodeURIComponent(tenant)}-0123456789`;
export const withKey = (name) => ({ "x-api-key": keyOf(name) });
export const digestOf = (key) => `sha256:${createHash("sha256").update(key).digest("hex")}`;
export const storedTenant = (id, more = {}) => ({ apiKeys: [digestOf(keyOf(id))], ...more });

/** As `cardseal dev` compiles it, with a key for each tenant; or, if `deployed`, as `cardseal build` does. */
export async function configModule(settings, port, deployed = false) {
  const local = { origin: `http://127.0.0.1:${port}`, keyFor: async (id) => digestOf(keyOf(id)) };
  const { config, findings } = await compileConfig(structuredClone(settings), deployed ? {} : { local });
  if (!config)
    throw new Error(
      JSON.stringify(
        findings.filter(({ level }) => level === "error"),
        null,
        1,
      ),
    );
  return { config, text: `export default JSON.parse(${JSON.stringify(JSON.stringify(config))});` };
}

export const testBundle = () => readFileSync(join(process.env.CARDSEAL_TEST_SCRATCH, "worker.js"), "utf8");

/** The official JS SDK's verifier on the raw JSON, with nothing but this JWKS. */
export async function sdkVerifies(served, jwks) {
  const quiet = vi.spyOn(console, "debug").mockImplementation(() => {});
  const verify = verifyAgentCardSignature(async (kid) => ({ ...jwks.keys.find((key) => key.kid === kid) }));
  return verify(served)
    .then(
      () => true,
      () => false,
    )
    .finally(() => quiet.mockRestore());
}

/** The Worker on workerd, with its Durable Object and KV. Isolate 0 hosts the object. */
export class Site {
  logs = "";
  bodies = [];
  privateKeys = [];
  clock = 0;

  /** Closed when the test ends, unless `shared`. */
  static async start(
    settings = tenantSettings(),
    {
      isolates = 1,
      env = {},
      dir = folder(),
      shared = false,
      port = undefined,
      ports = port ? [port] : [],
      publicPort = undefined,
      deployed = false,
      ...more
    } = {},
  ) {
    const site = Object.assign(new Site(), { dir, publicPort, deployed, ports });
    while (site.ports.length < isolates) site.ports.push(await freePort());
    if (!shared) onTestFinished(() => site.close());
    await site.deploy(settings, { env, ...more });
    return site;
  }

  /** Starts workerd, or starts it again on the same storage. `others` is the config of the other isolates. */
  async deploy(
    settings = this.settings,
    {
      env = this.env,
      others = settings,
      othersEnv = env,
      script = testBundle(),
      outboundService = undefined,
      serviceBindings = undefined,
    } = {},
  ) {
    await this.#stop();
    Object.assign(this, { settings, env });
    const port = this.publicPort ?? this.ports[0];
    const [own, other] = await Promise.all(
      [settings, others].map((each) => configModule(each, port, this.deployed)),
    );
    this.url = own.config.url.replace(/^https:\/\/[^/]+/, `http://127.0.0.1:${port}`);
    // An alarm may wake the object before the first request could set its clock.
    const startClock = `globalThis.startClock = ${this.clock};`;
    const workers = this.ports.map((port, i) => ({
      name: `isolate-${i}`,
      compatibilityDate: "2026-04-26",
      modules: [
        { type: "ESModule", path: "worker.js", contents: script },
        { type: "ESModule", path: "compiled.js", contents: (i === 0 ? own : other).text + startClock },
      ],
      bindings: JSON.parse(JSON.stringify({ ...SECRETS, ...(i === 0 ? env : othersEnv) })),
      durableObjects: {
        CARDSEAL_STORE: { className: "CardStore", scriptName: "isolate-0", useSQLite: true },
      },
      outboundService,
      cache: false,
      serviceBindings,
      kvNamespaces: { CARDSEAL_FALLBACK: "fallback" },
      unsafeDirectSockets: [{ host: "127.0.0.1", port }],
    }));
    const handleRuntimeStdio = (...streams) => {
      for (const stream of streams) {
        stream.on("data", (chunk) => {
          this.logs += chunk;
        });
      }
    };
    this.miniflare = new Miniflare({
      workers,
      cf: false,
      host: "127.0.0.1",
      defaultPersistRoot: this.dir,
      handleRuntimeStdio,
    });
    await this.miniflare.ready;
  }

  async #stop() {
    if (!this.miniflare) return;
    const { privateKeys, kvCopy } = await this.control({ kv: null, readKv: true });
    this.privateKeys.push(...privateKeys);
    this.bodies.push(kvCopy ?? "");
    await this.miniflare.dispose();
    this.miniflare = undefined;
  }

  /** Every test ends with a search of all that the Worker sent, logged and stored. */
  async close() {
    await this.#stop();
    const files = readdirSync(this.dir, { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    );
    const everything = Buffer.concat([
      Buffer.from(this.bodies.join() + this.logs),
      ...files.map((file) => readFileSync(join(file.parentPath, file.name))),
    ]);
    const secrets = [...this.privateKeys, ADMIN, masterKey(1), masterKey(2), keyOf("acme")];
    const forms = [...secrets, ...this.privateKeys.map((key) => Buffer.from(key, "base64url"))];
    expect(
      forms.filter((secret) => everything.includes(secret)),
      "secrets in the clear",
    ).toEqual([]);
  }

  async kvCopy() {
    return (await this.control({ readKv: true })).kvCopy;
  }

  async control(changes, isolate = 0) {
    return (
      await fetch(`http://127.0.0.1:${this.ports[isolate]}/__test`, {
        method: "POST",
        body: JSON.stringify(changes),
        headers: { connection: "close" },
      })
    ).json();
  }

  /** Moves every isolate's clock on. */
  async advance(milliseconds) {
    this.clock += milliseconds;
    for (const isolate of this.ports.keys()) await this.control({ clock: this.clock }, isolate);
  }

  get now() {
    return new Date(Date.now() + this.clock);
  }

  async fetch(path, { isolate = 0, ...init } = {}) {
    const headers = { connection: "close", ...init.headers };
    const response = await fetch(`http://127.0.0.1:${this.ports[isolate]}${path}`, {
      redirect: "manual",
      ...init,
      headers,
    });
    const text = await response.text();
    this.bodies.push(text, [...response.headers].join());
    const json =
      text && response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : undefined;
    return { status: response.status, headers: Object.fromEntries(response.headers), text, json };
  }

  async card(init = {}) {
    return (await this.fetch(CARD, init)).json;
  }

  async jwks(init = {}) {
    return (await this.fetch(JWKS, init)).json;
  }

  extended(tenant, init = {}) {
    return this.fetch("/extendedAgentCard", {
      ...init,
      headers: { "x-api-key": keyOf(tenant), ...init.headers },
    });
  }

  /** Whose card these credentials get, or the status of the refusal. */
  async whoIs(headers, isolate = 0) {
    const { status, json } = await this.fetch("/extendedAgentCard", { headers, isolate });
    return status === 200 ? headersOf(json)[0].aud : status;
  }

  rpc(request, headers = {}, path = "/a2a") {
    return this.fetch(path, {
      method: "POST",
      headers,
      body: JSON.stringify({ jsonrpc: "2.0", id: 7, method: "GetExtendedAgentCard", ...request }),
    });
  }

  admin(method, path, body = undefined, init = {}) {
    return this.fetch(`/_admin${path}`, {
      method,
      body: body && JSON.stringify(body),
      ...init,
      headers: { authorization: `Bearer ${ADMIN}`, ...init.headers },
    });
  }

  async keys(state = undefined) {
    const { keys } = (await this.admin("GET", "/keys")).json;
    return state ? keys.find((key) => key.state === state) : keys;
  }

  async status() {
    return (await this.admin("GET", "/status")).json;
  }
}
