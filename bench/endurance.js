import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { verifyCard } from "cardseal/client";
import WebSocket from "ws";
import { cardCall, cardOf, keyOf, tenantOf } from "./inputs.js";
import { call, cycle, load } from "./load.js";
import { ms, table, timed, whole } from "./report.js";
import { CARD, memoryOf, startCardseal } from "./servers.js";
import { freePort } from "./workerd.js";

const publicCall = call(CARD, { marker: '"signatures":[{' });
const sum = (values) => values.reduce((total, value) => total + value, 0);
const wrongIn = (results) => sum(results.flatMap(({ wrong }) => Object.values(wrong)));

/** The isolate's heap in MB, through workerd's inspector. No collection is forced. */
async function heapOf(port) {
  const socket = new WebSocket(`ws://127.0.0.1:${port}/main`);
  await once(socket, "open");
  socket.send(JSON.stringify({ id: 1, method: "Runtime.getHeapUsage" }));
  const { result } = JSON.parse((await once(socket, "message"))[0]);
  socket.terminate();
  return { used: result.usedSize / 2 ** 20, buffers: result.backingStorageSize / 2 ** 20 };
}

/** Ten minutes of public cards, returning callers and 100,000 others, while keys and tenants change. */
export async function soak(issuer) {
  const inspector = await freePort();
  const server = await startCardseal(cardOf(2500), issuer.url, {
    flags: [`--inspector-addr=127.0.0.1:${inspector}`],
  });
  await server.store(100_000);
  const everyone = issuer.calls(100_000);
  const [returning, anyone] = [cycle(everyone.slice(0, 500)), cycle(everyone)];
  const kinds = cycle([() => publicCall, returning, returning, anyone]);
  const row = table(
    "Ten minutes of mixed traffic",
    "Minute",
    "Requests",
    "Wrong or 5xx",
    "p99",
    "Heap, least and most",
    "Array buffers, least and most",
    "Process",
  );

  let writes = 0;
  async function meddle() {
    const heaps = [];
    for (const end = Date.now() + 60_000; Date.now() < end; await sleep(200)) {
      const id = `t${(++writes * 7919) % 100_000}`;
      await server.admin("PUT", `/tenants/${id}`, { ...tenantOf(id), scopes: [`s${writes}`] });
      if (writes % 25 === 0)
        await server.admin("POST", writes % 100 === 0 ? "/keys/revoke-all" : "/keys/rotate?force=true");
      if (writes % 10 > 0) continue;
      const text = await (
        await fetch(`${server.url}/extendedAgentCard`, { headers: { "x-api-key": keyOf(id) } })
      ).text();
      await verifyCard(text, { url: server.url, tenant: id });
      heaps.push(await heapOf(inspector));
    }
    const range = (values) => `${whole(Math.min(...values))} to ${whole(Math.max(...values))} MB`;
    return ["used", "buffers"].map((kind) => range(heaps.map((heap) => heap[kind])));
  }
  for (let minute = 1; minute <= 10; minute++) {
    const [result, heap] = await Promise.all([load(server.url, () => kinds()(), { seconds: 60 }), meddle()]);
    row(
      minute,
      whole(result.count),
      wrongIn([result]),
      ms(result.p99),
      ...heap,
      `${whole(memoryOf(server, "VmRSS"))} MB`,
    );
    if (wrongIn([result]) > 0) process.exitCode = 1;
  }
  console.log(`\n${whole(writes)} tenant writes, and a rotation or revocation after every 25.`);
}

export async function flood(issuer) {
  const row = table(
    "A flood of wrong credentials, on 256 connections",
    "From",
    "Flood, requests/s",
    "Others' requests",
    "Unanswered",
    "Their p99",
    "Slowest revocation",
  );
  const server = await startCardseal(cardOf(2500), issuer.url);
  await server.store(1000);
  const known = issuer.calls(200);
  await load(server.url, cycle(known), { seconds: 1 });
  for (const [from, addresses] of [
    ["one address", 1],
    ["50,000 addresses", 50_000],
  ]) {
    const guesses = Array.from({ length: 50_000 }, (_, i) => {
      const headers = {
        "x-api-key": `guess-${i}`,
        "cf-connecting-ip": `2001:db8:${(i % addresses).toString(16)}::1`,
      };
      return cardCall("", headers, { statuses: [401, 429], marker: "" });
    });
    const revocations = async () => {
      const taken = [];
      for (let i = 0; i < 4; i++)
        taken.push(await sleep(1500).then(() => timed(() => server.admin("POST", "/keys/revoke-all"))));
      return Math.max(...taken);
    };
    const [flooding, others, slowest] = await Promise.all([
      load(server.url, cycle(guesses), { seconds: 10, connections: 256 }),
      load(server.url, cycle(known.flatMap((each) => [each, publicCall])), { seconds: 10, connections: 8 }),
      revocations(),
    ]);
    row(from, whole(flooding.rate), whole(others.count), wrongIn([others]), ms(others.p99), ms(slowest));
    if (wrongIn([others, flooding]) > 0) process.exitCode = 1;
  }
}
