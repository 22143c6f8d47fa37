import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { verifyCard } from "cardseal/client";
import WebSocket from "ws";
import { freePort } from "../test/support/workerd.js";
import { cardCall, cardOf, ids, keyOf, tenantOf } from "./inputs.js";
import { burst, call, cycle, load } from "./load.js";
import { ms, table, timed, whole } from "./report.js";
import { CARD, memoryOf, startCardseal } from "./servers.js";

const publicCall = call(CARD, { marker: '"signatures":[{' });
const sum = (values) => values.reduce((total, value) => total + value, 0);
const wrongIn = (results) => sum(results.flatMap(({ wrong }) => Object.values(wrong)));

/** The isolate's live heap and array buffers in MB, through workerd's inspector. Taking a snapshot collects the garbage. */
async function liveMemory(port) {
  const socket = new WebSocket(`ws://127.0.0.1:${port}/main`);
  await once(socket, "open");
  // The inspector sometimes loses a message, so each is sent until it is answered.
  const ask = (id, method) =>
    new Promise((resolve) => {
      const send = () => socket.send(JSON.stringify({ id, method }));
      const again = setInterval(send, 10_000);
      socket.on("message", (text) => {
        if (text.length > 1000 || JSON.parse(text).id !== id) return;
        clearInterval(again);
        resolve(JSON.parse(text).result);
      });
      send();
    });
  await ask(1, "HeapProfiler.takeHeapSnapshot");
  const { usedSize, backingStorageSize } = await ask(2, "Runtime.getHeapUsage");
  socket.terminate();
  return (usedSize + backingStorageSize) / 2 ** 20;
}

async function inspected(card, issuer, options) {
  const port = await freePort();
  const server = await startCardseal(card, issuer.url, {
    ...options,
    flags: [`--inspector-addr=127.0.0.1:${port}`],
  });
  return { ...server, liveMemory: async () => `${whole(await liveMemory(port))} MB` };
}

export async function memory(issuer) {
  const row = table(
    "Live memory, of the Worker and the object together",
    "Work",
    "Heap and array buffers",
    "Growth of the process",
  );
  const large = await inspected(cardOf(500_000), issuer);
  await large.store(1000);
  if (wrongIn([await load(large.url, cycle(issuer.calls(1000)), { seconds: 10, room: 2 ** 20 })]) > 0)
    process.exitCode = 1;
  row("1,000 tenants of a 500 KB card", await large.liveMemory(), "");

  const waiting = [];
  const agent = createServer((request, response) =>
    request.resume().on("end", () => waiting.push(response)),
  ).listen(0, "127.0.0.1");
  await once(agent, "listening");
  const server = await inspected(cardOf(2500), issuer, {
    upstream: `http://127.0.0.1:${agent.address().port}`,
  });
  for (const size of [60_000, 2000]) {
    const before = memoryOf(server, "VmRSS");
    const body = JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method: "SendMessage",
      params: { text: "x".repeat(size) },
    });
    const answered = burst(server.url, Array(2500).fill(call("/a2a", { body, marker: "pong" })), publicCall);
    for (const end = Date.now() + 20_000; waiting.length < 2500 && Date.now() < end; ) await sleep(100);
    row(
      `${whole(waiting.length)} messages of ${size / 1000} KB, waiting on a slow agent`,
      await server.liveMemory(),
      `${whole(memoryOf(server, "VmRSS") - before)} MB`,
    );
    for (const response of waiting.splice(0)) response.end("pong");
    if ((await answered) > 0) process.exitCode = 1;
  }
  agent.close().closeAllConnections();
}

/** Ten minutes of public cards, returning callers and 100,000 others, while keys and tenants change. */
export async function soak(issuer) {
  const server = await inspected(cardOf(2500), issuer);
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
    "Live heap and array buffers",
    "Process",
  );

  let writes = 0;
  async function meddle() {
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
    }
  }
  for (let minute = 1; minute <= 10; minute++) {
    const [result] = await Promise.all([load(server.url, () => kinds()(), { seconds: 60 }), meddle()]);
    row(
      minute,
      whole(result.count),
      wrongIn([result]),
      ms(result.p99),
      await server.liveMemory(),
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
    "Known callers' requests",
    "Their p99",
    "First-time callers",
    "Valid callers refused",
    "Slowest revocation",
  );
  const server = await startCardseal(cardOf(2500), issuer.url);
  await server.store(20_000);
  const known = issuer.calls(200);
  const firstTime = cycle(
    ids(20_000)
      .slice(200)
      .map((id) => cardCall(id, { "x-api-key": keyOf(id), "cf-connecting-ip": "2001:db8:0::1" })),
  );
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
    const [flooding, others, newcomers, slowest] = await Promise.all([
      load(server.url, cycle(guesses), { seconds: 10, connections: 256 }),
      load(server.url, cycle(known.flatMap((each) => [each, publicCall])), { seconds: 10, connections: 8 }),
      load(server.url, firstTime, { seconds: 10, connections: 2 }),
      revocations(),
    ]);
    row(
      from,
      whole(flooding.rate),
      whole(others.count),
      ms(others.p99),
      whole(newcomers.count),
      wrongIn([others, newcomers]),
      ms(slowest),
    );
    if (wrongIn([others, newcomers, flooding]) > 0) process.exitCode = 1;
  }
}
