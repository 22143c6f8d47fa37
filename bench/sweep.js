// Every command, route and library call, on a small site and on two that are each ten times larger.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { stringify } from "yaml";
import { verifyCaller } from "../dist/agent/index.js";
import { relay } from "../dist/agent/relay.js";
import * as client from "../dist/client/index.js";
import { followRoot } from "../dist/trust/index.js";
import { node } from "./commands.js";
import { CARD_CALL, cardOf, ids, keyOf, tenantOf } from "./inputs.js";
import { median } from "./load.js";
import { inTurns, ms, table, timed, times } from "./report.js";
import { BIN, CARD, scratch, startCardseal } from "./servers.js";

const SIZES = [
  { bytes: 2000, tenants: 10, agents: 1 },
  { bytes: 12_000, tenants: 1000, agents: 19 },
  { bytes: 120_000, tenants: 10_000, agents: 199 },
];
const KEY = { "x-api-key": keyOf("t7") };

async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** A gated site with a root of trust, in front of a stand-in for its agent, and a folder with the files that commands take. */
async function startSite({ bytes, tenants, agents }, issuer) {
  const site = {};
  const origin = await listen((request, response) => {
    site.callerHeaders = request.headers["cardseal-caller"] ? request.headers : site.callerHeaders;
    const refusal = { jsonrpc: "2.0", id: 1, error: { code: -32001, message: "Task not found" } };
    response.end(JSON.stringify(request.method === "GET" ? site.card : refusal));
  });
  const at = (card, url) => ({
    ...card,
    supportedInterfaces: [{ ...card.supportedInterfaces[0], url: `${url}/a2a` }],
  });
  const started = await startCardseal("card.json", issuer.url, (url) => {
    site.card = { ...at(cardOf(bytes), url), securityRequirements: [{ schemes: { key: {} } }] };
    const others = ids(agents).map((name) => [name, { card: `${name}.json` }]);
    const files = Object.fromEntries(
      ids(agents).map((name) => [`${name}.json`, JSON.stringify(at(cardOf(3000), `${url}/${name}`))]),
    );
    files["card.json"] = JSON.stringify(site.card, null, 1);
    return { files, upstream: origin, calls: "authenticate", agents: Object.fromEntries(others) };
  });
  Object.assign(site, started, { origin });
  await site.store(tenants);
  const entries = ids(tenants).map((id) => ({ id, ...tenantOf(id) }));
  const publicCard = cardOf(bytes);
  const files = {
    "public.json": JSON.stringify(publicCard, null, 1),
    "public.yaml": stringify(publicCard),
    "edited.json": JSON.stringify({
      ...publicCard,
      skills: publicCard.skills.map((skill) => ({ ...skill, examples: undefined })),
    }),
    "signed.json": await (await fetch(site.url + CARD)).text(),
    "jwks.json": await (await fetch(`${site.url}/.well-known/jwks.json`)).text(),
    "tenants.jsonl": entries.map((entry) => JSON.stringify(entry)).join("\n"),
    "tenants.yaml": stringify(entries),
    "tenants.csv": ["id,vars.plan", ...ids(tenants).map((id) => `${id},`)].join("\n"),
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(site.dir, name), text);
  await node([BIN, "trust", "init", "--root-key", "keys/root.key"], site.dir);
  return site;
}

/** In this order, each round leaves the site ready for the next. N is the round. A line may bring its stdin. */
const COMMANDS = [
  "--help",
  "init new-N --card public.json",
  "init new-N --agent more",
  "secrets --config new-N/cardseal.yaml",
  "check public.json",
  "check public.yaml",
  "check edited.json",
  "check",
  "check --live",
  "check tenants.jsonl",
  "build",
  "import public.json",
  "diff public.json edited.json",
  "pull default --from ORIGIN --check",
  "verify signed.json --jwks jwks.json",
  "verify URL --receipt receipt-N.json",
  "verify receipt-N.json",
  `verify URL --tenant t7 --header X-API-Key:${keyOf("t7")}`,
  "verify URL --root .cardseal/dev.1.root.json",
  `doctor URL --tenant t7 --header X-API-Key:${keyOf("t7")}`,
  ["explain --live", keyOf("t7")],
  "tenants apply tenants.jsonl",
  "tenants apply tenants.yaml",
  "tenants apply tenants.csv --dry-run",
  "tenants list",
  "tenants show t7",
  "tenants create new-N",
  "tenants issue-key new-N --label a",
  ["tenants add-key new-N", "a-key-that-exists-N"],
  "tenants revoke-key new-N a --yes",
  "tenants suspend new-N",
  "tenants resume new-N",
  "tenants delete new-N --yes",
  "tenants revert --to 2099-01-01 --yes",
  "tokens create token-N --role read",
  "tokens list",
  "tokens revoke token-N --yes",
  "keys list",
  "keys pin",
  "keys rotate --force",
  "keys revoke --all --yes",
  "trust renew --root-key keys/root.key",
  "status",
  "history",
  "history --tenant t7",
  "audit",
  "audit --tenant t7",
  "backup backup-N.jsonl",
  "restore backup-N.jsonl",
];
const ROUNDS = Number(process.env.ROUNDS ?? 5);

/** `twin` is a second small site. Its commands run with NODE_EXTRA_CA_CERTS, as behind a company's proxy. */
async function commands(sites, twin) {
  const env = {
    NODE_EXTRA_CA_CERTS: join(scratch({ "roots.pem": rootCertificates.join("\n") }), "roots.pem"),
  };
  const runs = [[], ...sites.map((site) => [site]), [undefined, env], [twin, env]];
  const row = table(
    "Every command",
    "Command",
    "Small",
    "Against `node -e 0`",
    "The same, with extra certificates",
    "Medium",
    "Large",
    "Large against medium",
  );
  const taken = COMMANDS.map(() => runs.map(() => []));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [i, command] of COMMANDS.entries()) {
      const [line, input = ""] = [command].flat().map((text) => text.replaceAll("-N", `-${round}`));
      for (const [r, [site, env]] of runs.entries()) {
        const args = site
          ? [BIN, ...line.replace("URL", site.url).replace("ORIGIN", site.origin).split(" ")]
          : ["-e", "0"];
        taken[i][r].push(await timed(() => node(args, site?.dir, 0, input, env)));
      }
    }
  }
  for (const [i, command] of COMMANDS.entries()) {
    const [nothing, small, medium, large, slowNothing, slowSmall] = taken[i].map(median);
    const name = [command]
      .flat()[0]
      .replace(/-N| --(yes|label a)| --header \S+|\.cardseal\/dev\.|keys\//g, "");
    row(
      `\`${name}\``,
      ms(small),
      times(small / nothing),
      times(slowSmall / slowNothing),
      ms(medium),
      ms(large),
      times(large / medium),
    );
  }
}

/** Gives a function that adds a row, with the median time of one piece of work at each site. */
function comparer(sites, title, column) {
  const row = table(title, column, "Small", "Medium", "Large", "Large against medium");
  return async (name, work) => {
    const [small, medium, large] = await inTurns(21, ...sites.map((site) => () => work(site)));
    row(name, ms(small), ms(medium), ms(large), times(large / medium));
  };
}

async function get(url, init) {
  const response = await fetch(url, init);
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response.arrayBuffer();
}

async function routes(sites) {
  const compare = comparer(sites, "Every route", "Request");
  const wellKnown = [
    "agent-card.json",
    "jwks.json",
    "agent-card-keys.json",
    "agent-card.html",
    "ai-catalog.json",
    "agents.html",
  ];
  for (const name of [...wellKnown, "agent-card-trust/timestamp.json", "agent-card-trust/1.root.json"])
    await compare(`\`GET ${name}\``, ({ url }) => get(`${url}/.well-known/${name}`));
  await compare("`GET /extendedAgentCard`", ({ url }) => get(`${url}/extendedAgentCard`, { headers: KEY }));
  const post = (url, body) => get(`${url}/a2a`, { method: "POST", headers: KEY, body });
  await compare("`GetExtendedAgentCard`", ({ url }) => post(url, CARD_CALL));
  await compare("a call to the agent", ({ url }) => post(url, "{}"));
  await compare("`GET /_admin/health`", ({ url }) => get(`${url}/_admin/health`));
  const at = `at=${new Date().toISOString()}`;
  const reads = [
    "status",
    "config",
    "keys",
    "trust",
    "tokens",
    "audit?limit=10",
    "history?limit=10",
    `history/card?${at}`,
    "tenants?limit=10",
  ];
  const ofTenant = ["", "/card", "/use", "/audit", "/history", `/history/card?${at}`].map(
    (path) => `tenants/t7${path}`,
  );
  for (const path of [...reads, ...ofTenant])
    await compare(`\`GET /_admin/${path.replace(/\?.*/, "")}\``, ({ admin }) => admin("GET", `/${path}`));
  await compare("`PATCH /_admin/tenants/t8`", ({ admin }) =>
    admin("PATCH", "/tenants/t8", { vars: { n: `${Math.random()}` } }),
  );
  await compare("`POST /_admin/keys/rotate`", ({ admin }) => admin("POST", "/keys/rotate?force=true"));
}

async function library(sites) {
  const compare = comparer(sites, "Every library call", "Call");
  for (const site of sites) {
    site.resolver = client.createResolver();
    site.resolved = await site.resolver.resolve(site.url);
    site.jwks = { keys: [site.resolved.key] };
    site.fetch = client.verifyingFetch(site.url);
    const middleware = relay({ url: site.url });
    site.relay = await listen((request, response) => middleware(request, response, () => response.end()));
    await get(`${site.url}/a2a`, { method: "POST", headers: KEY, body: "{}" });
  }
  await compare("`verifyCard`", ({ resolved, jwks }) => client.verifyCard(resolved.text, { jwks }));
  await compare("`resolve`, with a new resolver", ({ url }) => client.createResolver().resolve(url));
  await compare("`resolve`, with a new `followRoot`", ({ url, dir }) =>
    client.createResolver({ jwks: followRoot(join(dir, ".cardseal/dev.1.root.json")) }).resolve(url),
  );
  await compare("`extended`", ({ url, resolver }) => resolver.extended(url, { tenant: "t7", headers: KEY }));
  await compare("`list`", ({ url, resolver }) => resolver.list(url));
  await compare("`verifyingFetch`", ({ url, fetch }) => fetch(url + CARD));
  await compare("`createReceipt` and `verifyReceipt`", ({ resolved }) =>
    client.verifyReceipt(client.createReceipt(resolved)),
  );
  await compare("`chooseInterface` and `extensionsHeader`", ({ resolved: { card } }) => [
    client.chooseInterface(card),
    client.extensionsHeader(card, []),
  ]);
  await compare("`verifyCaller`", ({ url, callerHeaders }) => verifyCaller(callerHeaders, { url }));
  await compare("`relay`", ({ relay }) =>
    get(`${relay}/a2a`, { method: "POST", headers: KEY, body: CARD_CALL }),
  );
}

export async function sweep(issuer) {
  Object.assign(process.env, { CARDSEAL_ROOT_PASSPHRASE: "bench".repeat(3), XDG_CACHE_HOME: scratch() });
  const sites = [];
  for (const size of SIZES) sites.push(await startSite(size, issuer));
  await commands(sites, await startSite(SIZES[0], issuer));
  await routes(sites);
  await library(sites);
}
