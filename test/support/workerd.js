// Runs Workers on the bare workerd binary, with no development proxy in front.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";

const binary = createRequire(import.meta.url)("workerd").default;

/** The binary has no KV, so this answers the binding's requests from memory. */
const KV = `const values = new Map();
export default { async fetch(request) {
  const { pathname } = new URL(request.url);
  if (request.method === "PUT") values.set(pathname, await request.text());
  return new Response(values.get(pathname), { status: values.has(pathname) ? 200 : 404 });
} };`;

let portsGiven = Math.floor(Math.random() * 1000);

/** Below the range that the system hands to outgoing connections, so that none takes it meanwhile. */
export async function freePort() {
  // Each test process counts through a range of its own, so no port is handed out twice before it is taken.
  const port = 12_000 + (Number(process.env.VITEST_POOL_ID ?? 0) % 20) * 1000 + (portsGiven++ % 1000);
  const server = createServer().listen(port, "127.0.0.1");
  if (!(await once(server, "listening").catch(() => false))) return freePort();
  await once(server.close(), "close");
  return port;
}

/** `modules` maps names to source text; the first is the entry. `prefix` wraps the command, as taskset does. */
export async function startWorkerd({
  dir,
  port,
  modules,
  secrets = {},
  hasStore = true,
  prefix = [],
  flags = [],
}) {
  mkdirSync(join(dir, "store"), { recursive: true });
  for (const [name, text] of Object.entries({ ...modules, "kv.js": KV }))
    writeFileSync(join(dir, name), text);
  const embedded = (names) => names.map((name) => `(name = "${name}", esModule = embed "${name}")`).join();
  const bindings = Object.entries(secrets).map(([name, text]) => `(name = "${name}", text = "${text}")`);
  if (hasStore) {
    bindings.push(
      '(name = "CARDSEAL_STORE", durableObjectNamespace = "CardStore")',
      '(name = "CARDSEAL_FALLBACK", kvNamespace = "kv")',
    );
  }
  const store =
    'durableObjectNamespaces = [(className = "CardStore", uniqueKey = "store", enableSql = true)], durableObjectStorage = (localDisk = "disk"),';
  writeFileSync(
    join(dir, "config.capnp"),
    `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "main", worker = (modules = [${embedded(Object.keys(modules))}], compatibilityDate = "2026-04-26",
      ${hasStore ? store : ""} bindings = [${bindings}])),
    (name = "kv", worker = (modules = [${embedded(["kv.js"])}], compatibilityDate = "2026-04-26")),
    (name = "disk", disk = (path = "store", writable = true)),
    (name = "internet", network = (allow = ["local"])),
  ],
  sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "main")],
);`,
  );
  const [command, ...args] = [...prefix, binary, "serve", "config.capnp", "--control-fd=3", ...flags];
  const child = spawn(command, args, { cwd: dir, stdio: ["ignore", "ignore", "pipe", "pipe"] });
  let errors = "";
  child.stderr.on("data", (chunk) => {
    errors = (errors + chunk).slice(-4000);
  });
  const exited = once(child, "exit");
  await new Promise((resolve, reject) => {
    createInterface({ input: child.stdio[3] }).on("line", (line) => line.includes('"listen"') && resolve());
    exited.then(() => reject(new Error(`workerd stopped: ${errors}`)));
  });
  return {
    pid: child.pid,
    url: `http://127.0.0.1:${port}`,
    async stop() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}
