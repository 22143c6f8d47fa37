import { cardCall, cardOf, ids, keyOf } from "./inputs.js";
import { call, cycle, load, median } from "./load.js";
import { ms, table, times, whole } from "./report.js";
import { CARD, memoryOf, startBare, startCardseal, startPlain, startSdk, stopAll } from "./servers.js";

const ROUNDS = 9;
const SECONDS = 2;
const SIZES = [
  ["2.5 KB", 2500],
  ["40 KB", 40_000],
];
const header = (title) =>
  table(title, "Work", "Server", "Requests/s", "p99", "Slowest", "Peak memory", "cardseal against it");

/** The first server is cardseal. All take turns, after a round to warm up, and any wrong answer ends the run. */
async function race(row, work, calls, servers) {
  const peers = Object.entries(servers).map(([name, server]) => ({
    name,
    server,
    next: cycle(calls),
    rounds: [],
  }));
  for (let round = 0; round <= ROUNDS; round++) {
    for (const peer of round % 2 ? peers : peers.toReversed()) {
      const result = await load(peer.server.url, peer.next, { seconds: round === 0 ? 2 * SECONDS : SECONDS });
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
  const row = header("Public documents");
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
        bare: await startBare(cardseal.url + CARD, headers),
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

export async function extendedCard(issuer) {
  const row = header("Extended cards");
  for (const [size, bytes, language] of [...SIZES, ["10 KB, Japanese", 10_000, "japanese"]]) {
    const card = cardOf(bytes, language);
    const servers = {
      cardseal: await startCardseal(card, issuer.url),
      SDK: await startSdk(card, issuer.url),
    };
    await servers.cardseal.store(10_000);
    await race(row, `1,000 returning tenants, ${size}`, issuer.calls(1000), servers);
    // More callers than an isolate remembers, in a fixed order, so that every request is a miss.
    await race(row, `a new tenant each time, ${size}`, issuer.calls(10_000), servers);
    await stopAll();
  }
}

export async function manyTenants(issuer) {
  const row = header("100,000 stored tenants against 1,000");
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
  const { url: upstream } = await startPlain(
    'export default { async fetch(request) { await request.text(); return Response.json({ result: "pong" }); } };',
    [],
  );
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
  const row = header("Forwarding");
  await race(row, "a JSON-RPC message", [call("/a2a", { body, marker: "pong" })], servers);
  await race(row, "a GET", [call("/tasks/1", { marker: "pong" })], servers);
}
