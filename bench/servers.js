import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { freePort, startWorkerd } from "../test/support/workerd.js";
import { ids, tenantOf } from "./inputs.js";

export const ROOT = resolve(import.meta.dirname, "..");
export const BIN = join(ROOT, "dist/bin/main.js");
/** Inside the checkout, so that worker.js finds cardseal. */
export const SCRATCH = join(ROOT, ".cardseal/bench");
export const SECRETS = { CARDSEAL_ADMIN_TOKEN: "bench".repeat(8), CARDSEAL_MASTER_KEY: "A".repeat(43) };
export const CARD = "/.well-known/agent-card.json";

/** Servers get core 0. This process, which makes the load, gets core 1. */
export const isPinned = spawnSync("taskset", ["-apc", "1", String(process.pid)]).status === 0;
export const SERVER_CORE = isPinned ? ["taskset", "-c", "0"] : [];

const running = new Set();
const tracked = (server) => running.add(server) && server;
export async function stopAll() {
  for (const server of running) await server.stop();
  running.clear();
}

export function scratch(files = {}) {
  mkdirSync(SCRATCH, { recursive: true });
  const dir = mkdtempSync(join(SCRATCH, "run-"));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  return dir;
}

/** A figure of /proc/PID/status in MB, such as VmHWM for the peak. NaN off Linux. */
export function memoryOf({ pid }, name) {
  const file = `/proc/${pid}/status`;
  return existsSync(file)
    ? Number(new RegExp(`${name}:\\s*(\\d+)`).exec(readFileSync(file, "utf8"))[1]) / 1024
    : Number.NaN;
}

/** What `wrangler deploy` would upload for a config with default settings. */
export function bundle(settings, root = ROOT, files = {}) {
  const toml = readFileSync(join(root, "wrangler.toml"), "utf8").replace("dist/bin", join(root, "dist/bin"));
  const dir = scratch({
    ...files,
    "cardseal.json": JSON.stringify(settings),
    "wrangler.toml": toml,
    "worker.js": readFileSync(join(root, "worker.js"), "utf8").replace(
      '"cardseal"',
      JSON.stringify(join(root, "dist/worker/index.js")),
    ),
  });
  const env = {
    ...process.env,
    WRANGLER_SEND_METRICS: "false",
    WRANGLER_SEND_ERROR_REPORTS: "false",
    WRANGLER_HIDE_BANNER: "true",
  };
  execFileSync(
    process.execPath,
    [join(ROOT, "node_modules/wrangler/bin/wrangler.js"), "deploy", "--dry-run", "--outdir", "out"],
    { cwd: dir, env, stdio: "pipe" },
  );
  return { dir, script: readFileSync(join(dir, "out/worker.js"), "utf8") };
}

/** A build of the last release, from this repository's history. Undefined in a copy that has none. */
export function lastRelease() {
  const root = scratch();
  if (spawnSync("sh", ["-c", 'git archive c5acbec | tar -x -C "$0"', root], { cwd: ROOT }).status !== 0)
    return undefined;
  symlinkSync(join(ROOT, "node_modules"), join(root, "node_modules"));
  execFileSync(process.execPath, ["scripts/build.js"], { cwd: root });
  return root;
}

export function settingsFor(card, issuer, more = {}) {
  const auth = {
    oauth: { type: "jwt", issuer, jwksUrl: issuer, audience: "agent", tenantClaim: "org" },
    key: { type: "apiKey" },
  };
  return { url: "https://agent.cardseal.dev", card, auth, lint: { ignore: ["private-host"] }, ...more };
}

/** `options` may be a function of the server's URL. Its `entry` is a module to put around the bundle. */
export async function startCardseal(card, issuer, options = {}) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const { flags, root, entry, files, ...more } = typeof options === "function" ? options(url) : options;
  const { dir, script } = bundle(settingsFor(card, issuer, { ...more, url }), root, files);
  const server = tracked(
    await startWorkerd({
      dir,
      port,
      modules: { ...(entry && { "entry.js": entry }), "bundle.js": script },
      secrets: SECRETS,
      prefix: SERVER_CORE,
      flags,
    }),
  );
  async function admin(method, path, body) {
    const headers = { authorization: `Bearer ${SECRETS.CARDSEAL_ADMIN_TOKEN}`, connection: "close" };
    const response = await fetch(`${server.url}/_admin${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
    return response.json();
  }
  async function store(count, keysOf = () => 1) {
    const put = ids(count).map((id, i) => ({ id, tenant: tenantOf(id, keysOf(i)) }));
    for (let i = 0; i < count; i += 1000) await admin("POST", "/tenants", { put: put.slice(i, i + 1000) });
  }
  return { ...server, dir, admin, store };
}

export async function startPlain(script, prefix = SERVER_CORE) {
  return tracked(
    await startWorkerd({
      dir: scratch(),
      port: await freePort(),
      modules: { "plain.js": script },
      hasStore: false,
      prefix,
    }),
  );
}

/** A Worker that gives the same bytes and headers as `url` does for `init`. It reads a POST's body, and does nothing else. */
export async function startBare(url, init = {}) {
  const response = await fetch(url, init);
  const kept = [...response.headers].filter(([name]) => name !== "content-length");
  const body =
    response.status === 304 ? "null" : `new TextEncoder().encode(${JSON.stringify(await response.text())})`;
  const handler = init.body
    ? "async (request) => (await request.text(), new Response(body, init))"
    : "() => new Response(body, init)";
  return startPlain(`const body = ${body}, init = { status: ${response.status}, headers: new Headers(${JSON.stringify(kept)}) };
    export default { fetch: ${handler} };`);
}

export async function startSdk(card, issuer, presigned = false) {
  const port = await freePort();
  const [command, ...args] = [...SERVER_CORE, process.execPath, join(import.meta.dirname, "sdk-server.js")];
  const child = spawn(command, args, {
    env: { ...process.env, NODE_ENV: "production" },
    stdio: ["pipe", "pipe", "inherit"],
  });
  child.stdin.end(JSON.stringify({ card, issuer, presigned, port }));
  await once(child.stdout, "data");
  return tracked({ pid: child.pid, url: `http://127.0.0.1:${port}`, stop: () => child.kill() });
}
