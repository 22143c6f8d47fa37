import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { stringify } from "yaml";
import { coldStarts } from "./cold-start.js";
import { cardOf, ids, keyOf, tenantOf } from "./inputs.js";
import { inTurns, ms, table, times, whole } from "./report.js";
import { BIN, bundle, CARD, SECRETS, scratch, settingsFor, startCardseal } from "./servers.js";

/** Runs node, and fails unless it exits with `expected`. Node reads no extra certificates, unless `env` names some. */
export function node(args, cwd, expected = 0, input = "", env = {}) {
  return new Promise((resolve, reject) => {
    execFile(
      process.execPath,
      args,
      {
        cwd,
        env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined, ...SECRETS, ...env },
        maxBuffer: 2 ** 30,
      },
      (error, stdout, stderr) =>
        (error?.code ?? 0) === expected
          ? resolve(stdout)
          : reject(new Error(`${args.join(" ")}: ${stdout}${stderr}`)),
    )
      .stdin.on("error", () => {})
      .end(input);
  });
}
const cardseal = (cwd, line, expected) => node([BIN, ...line.split(" ")], cwd, expected);

export async function startUp(issuer) {
  const row = table("Starting", "What", "cardseal", "Peer", "Ratio");
  const { script } = bundle(settingsFor(cardOf(2500), issuer.url));
  row("Worker bundle, gzipped", `${whole(gzipSync(script).length / 1024)} KiB`, "", "");

  const bare = `import { DurableObject } from "cloudflare:workers";
    export class CardStore extends DurableObject { read() { return this.ctx.storage.sql.exec("CREATE TABLE IF NOT EXISTS t (a); SELECT count(*) FROM t").one(); } }
    export default { fetch: async (_, env) => Response.json(await env.CARDSEAL_STORE.getByName("a").read()) };`;
  const [ours, theirs] = (await coldStarts([{ script }, { script: bare }], CARD)).map(({ total }) => total);
  row(
    "from starting workerd to the first card; the peer is a bare Worker with a Durable Object",
    ms(ours),
    ms(theirs),
    times(ours / theirs),
  );
}

export async function growth(issuer) {
  let serial = 0;
  const row = table(
    "Commands and admin routes on a store ten times larger",
    "Command",
    "10,000 tenants",
    "100,000 tenants",
    "Ratio",
  );
  const stores = [];
  for (const count of [10_000, 100_000]) {
    const server = await startCardseal(cardOf(2500), issuer.url);
    const entries = ids(count).map((id) => ({ id, ...tenantOf(id) }));
    writeFileSync(
      join(server.dir, "tenants.jsonl"),
      entries.map((entry) => JSON.stringify(entry)).join("\n"),
    );
    writeFileSync(
      join(server.dir, "quarter.yaml"),
      stringify(entries.slice(0, count / 4).map((entry) => ({ ...entry, scopes: ["read"] }))),
    );
    stores.push(server);
  }
  const compare = async (name, rounds, work) => {
    const [small, large] = await inTurns(rounds, ...stores.map((server) => () => work(server)));
    row(name, ms(small), ms(large), times(large / small));
  };
  const once = [
    "tenants apply tenants.jsonl",
    "tenants apply quarter.yaml",
    "tenants list",
    "check --live",
    "backup all.jsonl",
    "restore all.jsonl",
    "status",
  ];
  const quick = [
    "tenants show t7",
    "tenants issue-key t7",
    "keys list",
    "keys pin",
    "keys revoke --all --yes",
    "history",
    "audit",
  ];
  for (const line of [...once, ...quick])
    await compare(`\`${line}\``, quick.includes(line) ? 5 : 1, ({ dir }) => cardseal(dir, line));
  const routes = [
    ["POST", "/keys/rotate?force=true"],
    ["GET", "/tenants?cursor=store:t5"],
    ["GET", "/tenants/t9/card"],
    ["GET", "/status"],
    ["GET", "/history"],
    ["GET", "/audit?limit=10"],
  ];
  for (const [method, path] of routes)
    await compare(`\`${method} ${path.replace(/\?.*/, "")}\``, 21, ({ admin }) => admin(method, path));
  await compare("put a tenant, add a key, revoke it, delete the tenant", 21, async ({ admin }) => {
    await admin("PUT", "/tenants/new", {});
    await admin("POST", "/tenants/new/keys", { digest: tenantOf(keyOf(serial++)).apiKeys[0], label: "a" });
    await admin("POST", "/tenants/new/keys/revoke", { key: "a" });
    await admin("DELETE", "/tenants/new");
  });
}

export async function refusals() {
  const row = table("Refusing input past a limit, with the heap capped at 256 MB", "Input", "Time");
  const bomb = [
    "x-0: &a0 [lol]",
    ...ids(12).map((_, i) => `x-${i + 1}: &a${i + 1} [${Array(9).fill(`*a${i}`)}]`),
  ].join("\n");
  const inputs = [
    ["a card of 1 MB", "card.json", JSON.stringify(cardOf(1e6))],
    ["a card of 600 KB, as YAML", "card.yaml", stringify(cardOf(6e5))],
    ["a file of 100 MB", "card.json", " ".repeat(1e8)],
    ["500,000 levels of JSON", "card.json", "[".repeat(5e5) + "]".repeat(5e5)],
    ["a million levels of YAML", "card.yaml", "[".repeat(1e6)],
    ["a YAML alias bomb", "cardseal.yaml", bomb],
    [
      "2,001 tenants in the config",
      "cardseal.yaml",
      stringify(
        settingsFor(cardOf(2500), "https://login.cardseal.dev", {
          tenants: Object.fromEntries(ids(2001).map((id) => [id, { apiKeys: tenantOf(id).apiKeys }])),
        }),
      ),
    ],
  ];
  for (const [what, name, text] of inputs) {
    const cwd = scratch({ [name]: text });
    row(
      what,
      ms((await inTurns(3, () => node(["--max-old-space-size=256", BIN, "check", name], cwd, 1)))[0]),
    );
  }
}
