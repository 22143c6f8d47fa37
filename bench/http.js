import { setTimeout as sleep } from "node:timers/promises";
import { build } from "esbuild";
import { CARD_CALL, cardCall, cardOf, ids, keyOf, tenantOf } from "./inputs.js";
import { call, cycle, load, median } from "./load.js";
import { ms, table, times, whole } from "./report.js";
import {
  CARD,
  lastRelease,
  memoryOf,
  ROOT,
  startBare,
  startCardseal,
  startPlain,
  startSdk,
  stopAll,
} from "./servers.js";

const ROUNDS = Number(process.env.ROUNDS ?? 9);
const SECONDS = 2;
const SIZES = [
  ["2.5 KB", 2500],
  ["40 KB", 40_000],
];
export const ratesTable = (title) =>
  table(title, "Work", "Server", "Requests/s", "p99", "Slowest", "Peak memory", "cardseal against it");

/** The first server is cardseal. All take turns, after a round to warm up, and any wrong answer ends the run. */
export async function race(row, work, calls, servers, meanwhile) {
  const peers = Object.entries(servers).map(([name, server]) => ({
    name,
    server,
    // A bare Worker has one tenant's bytes for everybody.
    next: cycle(
      name === "bare" ? calls.map((each) => ({ ...each, marker: Buffer.alloc(0) })) : (server.calls ?? calls),
    ),
    rounds: [],
  }));
  for (let round = 0; round <= ROUNDS; round++) {
    for (const peer of round % 2 ? peers : peers.toReversed()) {
      const seconds = round === 0 ? 2 * SECONDS : SECONDS;
      const [result] = await Promise.all([
        load(peer.server.url, peer.next, { seconds }),
        peer.server.admin && meanwhile?.(peer.server, seconds),
      ]);
      if (Object.keys(result.wrong).length > 0)
        throw new Error(`${work}, ${peer.name}: wrong answers, by status: ${JSON.stringify(result.wrong)}`);
      if (round > 0) peer.rounds.push(result);
    }
  }
  for (const [i, { name, server, rounds }] of peers.entries()) {
    const of = (key) => median(rounds.map((result) => result[key]));
    const ratio = median(rounds.map(({ rate }, round) => peers[0].rounds[round].rate / rate));
    row(
      i === 0 ? work : "",
      name,
      whole(of("rate")),
      ms(of("p99")),
      ms(Math.max(...rounds.map(({ slowest }) => slowest))),
      `${whole(memoryOf(server, "VmHWM"))} MB`,
      i === 0 ? "" : times(ratio),
    );
  }
}

export async function publicCard(issuer) {
  const row = ratesTable("Public documents");
  for (const [size, bytes] of SIZES) {
    const card = cardOf(bytes);
    const cardseal = await startCardseal(card, issuer.url);
    await race(row, `card, ${size}`, [call(CARD, { marker: '"signatures":[{' })], {
      cardseal,
      bare: await startBare(cardseal.url + CARD),
      "SDK, signing": await startSdk(card, issuer.url),
      "SDK, signed beforehand": await startSdk(card, issuer.url, true),
    });
    if (bytes === 2500) {
      const headers = { "if-none-match": (await fetch(cardseal.url + CARD)).headers.get("etag") };
      await race(row, "304", [call(CARD, { headers, statuses: [304] })], {
        cardseal,
        bare: await startBare(cardseal.url + CARD, { headers }),
      });
      const jwks = "/.well-known/jwks.json";
      await race(row, "JWKS", [call(jwks, { marker: '"kid"' })], {
        cardseal,
        bare: await startBare(cardseal.url + jwks),
      });
    }
    await stopAll();
  }
}

export async function newTenants(issuer) {
  const row = ratesTable("A new tenant on every request");
  for (const [size, bytes, language] of [...SIZES, ["10 KB, Japanese", 10_000, "japanese"]]) {
    const card = cardOf(bytes, language);
    const cardseal = await startCardseal(card, issuer.url);
    await cardseal.store(10_000);
    // Twice as many callers as an isolate remembers, in a fixed order, so that every request is a miss.
    await race(row, size, issuer.calls(10_000), { cardseal, SDK: await startSdk(card, issuer.url) });
    await stopAll();
  }
}

let writes = 0;
async function writeTenTimesASecond({ admin }, seconds) {
  const write = async (i) => {
    await sleep(100 * i);
    const id = `t${1000 + (++writes % 1000)}`;
    await admin("PUT", `/tenants/${id}`, { ...tenantOf(id), scopes: [`s${writes}`] });
  };
  await Promise.all(Array.from({ length: 10 * seconds }, (_, i) => write(i)));
}

export async function returningTenants(issuer) {
  const row = ratesTable("1,000 returning tenants");
  const root = lastRelease();
  for (const [size, bytes] of SIZES) {
    const card = cardOf(bytes);
    const cardseal = await startCardseal(card, issuer.url);
    const released = root && { "0.1.0": await startCardseal(card, issuer.url, { root }) };
    for (const server of [cardseal, ...Object.values(released ?? {})]) await server.store(2000);
    const init = { method: "POST", body: CARD_CALL, headers: { "x-api-key": keyOf("t500") } };
    const bare = await startBare(`${cardseal.url}/a2a`, init);
    await race(row, size, issuer.calls(1000), {
      cardseal,
      bare,
      ...released,
      SDK: await startSdk(card, issuer.url),
    });
    await race(
      row,
      `${size}, while other tenants are written`,
      issuer.calls(1000),
      { cardseal, bare },
      writeTenTimesASecond,
    );
    await stopAll();
  }
}

export async function manyTenants(issuer) {
  const row = ratesTable("100,000 stored tenants against 1,000");
  const servers = {};
  for (const count of [100_000, 1000]) {
    const server = await startCardseal(cardOf(2500), issuer.url);
    await server.store(count, (i) => (i < 1000 ? 8 : 1));
    servers[`${whole(count)} stored`] = server;
  }
  await race(row, "returning callers", issuer.calls(1000), servers);
  const misses = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((n) =>
    ids(1000).map((id) => cardCall(id, { "x-api-key": keyOf(id, n) })),
  );
  await race(row, "a new caller each time", misses, servers);
}

export async function forwarding(issuer) {
  const agent =
    'export default { async fetch(request) { await request.text(); return Response.json({ result: "pong" }); } };';
  const { url: upstream } = await startPlain(agent, []);
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: "SendMessage",
    params: { message: { messageId: "1", role: "ROLE_USER", parts: [{ text: "ping ".repeat(40) }] } },
  });
  const servers = {
    cardseal: await startCardseal(cardOf(2500), issuer.url, { upstream }),
    "only forwards": await startPlain(
      `export default { fetch: (request) => fetch("${upstream}" + new URL(request.url).pathname, request) };`,
    ),
  };
  const row = ratesTable("Forwarding");
  await race(row, "a JSON-RPC message", [call("/a2a", { body, marker: "pong" })], servers);
  await race(row, "a GET", [call("/tasks/1", { marker: "pong" })], servers);

  const gated = {
    cardseal: await startCardseal(cardOf(2500), issuer.url, { upstream, calls: "authenticate" }),
    "only forwards": servers["only forwards"],
    "checks with jose": await startPlain(await joseGate(issuer.url, upstream)),
  };
  await gated.cardseal.store(1000);
  const as = (path, more) =>
    issuer.bearers(1000).map((headers) => call(path, { headers, marker: "pong", ...more }));
  await race(row, "authenticated: a JSON-RPC message", as("/a2a", { body }), gated);
  await race(row, "authenticated: an HTTP+JSON message", as("/message:send", { body }), gated);
  await race(row, "authenticated: a GET", as("/tasks/1"), gated);
}

/** A Worker that checks the provider's RS256 token on each call, and forwards. */
async function joseGate(issuer, upstream) {
  const contents = `import { createRemoteJWKSet, jwtVerify } from "jose";
    const keys = createRemoteJWKSet(new URL("${issuer}"));
    export default { async fetch(request) {
      await jwtVerify(request.headers.get("authorization").slice(7), keys, { issuer: "${issuer}", audience: "agent" });
      return fetch("${upstream}" + new URL(request.url).pathname, request);
    } };`;
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: ROOT },
    bundle: true,
    format: "esm",
    write: false,
  });
  return outputFiles[0].text;
}
