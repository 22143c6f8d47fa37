import { cardOf, ids, tenantOf } from "./inputs.js";
import { burst, call, median } from "./load.js";
import { ms, table, timed, whole } from "./report.js";
import { CARD, startCardseal } from "./servers.js";

/** Puts the object 100 ms away and counts the calls to it. `/direct` asks it questions as an isolate does. */
const ENTRY = `import worker, { CardStore } from "./bundle.js";
export { CardStore };
let calls = 0;
const afar = (store) => ({ getByName: (name) => ({
  admin: (...args) => store.getByName(name).admin(...args),
  async read(question) {
    calls++;
    await scheduler.wait(50);
    const answer = await store.getByName(name).read(question);
    await scheduler.wait(50);
    return answer;
  },
}) });
export default { async fetch(request, env, context) {
  if (request.url.endsWith("/calls")) return new Response(String(calls));
  if (!request.url.endsWith("/direct")) return worker.fetch(request, { ...env, CARDSEAL_STORE: afar(env.CARDSEAL_STORE) }, context);
  const ask = (question) => env.CARDSEAL_STORE.getByName("cardseal").read({ masterKeys: [], used: [], documents: "{}", ...question });
  const { publication, tenants } = await ask({ publication: 0, tenants: 0, lookups: [] });
  let found = 0;
  for (const lookups of await request.json()) found += (await ask({ publication: publication.revision, tenants, lookups })).listings.length;
  return Response.json(found);
} };`;

export async function objectCalls(issuer) {
  let row = table("Calls to the object, with it 100 ms away", "Work", "Calls", "Wrong answers", "Time");
  const start = () => startCardseal(cardOf(2500), issuer.url, { entry: ENTRY });
  async function count(work, server, calls) {
    const made = async () => Number(await (await fetch(`${server.url}/calls`)).text());
    const before = await made();
    let wrong;
    const time = await timed(async () => {
      wrong = await burst(server.url, calls, call("/calls"));
    });
    row(work, (await made()) - before, wrong, ms(time));
    if (wrong > 0) process.exitCode = 1;
  }
  await count(
    "500 public requests at once, on a cold isolate",
    await start(),
    Array(500).fill(call(CARD, { marker: '"signatures":[{' })),
  );
  const server = await start();
  await server.store(100_000);
  await count("2,000 first-time callers at once", server, issuer.calls(2000));
  await server.admin("POST", "/keys/rotate");
  await count("the same callers after a rotation", server, issuer.calls(2000));

  row = table("The object's capacity, with 100,000 tenants", "Lookups in a call", "Lookups/s");
  const names = ids(100_000).map((id, i) => [i % 2 ? `key:${tenantOf(id).apiKeys[0]}` : `subject:"${id}":`]);
  for (const size of [1, 32, 500]) {
    const rates = [];
    for (let round = 0; round < 5; round++) {
      const batches = Array.from({ length: size === 1 ? 2000 : 16_000 / size }, (_, b) =>
        Array.from(
          { length: size },
          (_, i) => names[((round * 16_000 + b * size + i) * 7919) % names.length],
        ),
      );
      const [body, expected] = [JSON.stringify(batches), batches.length * size];
      const time = await timed(async () => {
        const found = await (await fetch(`${server.url}/direct`, { method: "POST", body })).json();
        if (found !== expected) throw new Error(`The object found ${found} of ${expected}.`);
      });
      rates.push((1000 * expected) / time);
    }
    row(size, whole(median(rates)));
  }
}
