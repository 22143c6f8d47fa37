// The real Worker, with the platform around it made faulty on request. The product has no test hooks.
import { createWorker } from "cardseal";
import config from "./compiled.js";

const faults = { clock: globalThis.startClock ?? 0, privateKeys: [], storeCalls: 0, signatures: 0 };

const now = Date.now;
Date.now = () => now() + faults.clock;
const { sign, exportKey } = crypto.subtle;
crypto.subtle.sign = async (...args) => {
  faults.signatures++;
  if (faults.sign === "fail") throw new Error("signing is broken");
  if (faults.signDelay) await scheduler.wait(faults.signDelay * (faults.jitter ? Math.random() : 1));
  return sign.apply(crypto.subtle, args);
};
crypto.subtle.exportKey = async (...args) => {
  const key = await exportKey.apply(crypto.subtle, args);
  if (key.d) faults.privateKeys.push(key.d);
  return key;
};

async function unlessFaulty(kind, work) {
  if (faults[kind] === "fail") throw new Error(`${kind} is down`);
  if (faults[kind] === "hang") await scheduler.wait(60_000);
  if (typeof faults[kind] === "number") await scheduler.wait(faults[kind]);
  return work();
}

function faulty(env) {
  const { CARDSEAL_STORE: store, CARDSEAL_FALLBACK: kv } = env;
  const call =
    (name, method) =>
    (...args) => {
      faults.storeCalls++;
      return unlessFaulty("store", () => store.getByName(name)[method](...args));
    };
  return {
    ...env,
    ...faults.secrets,
    CARDSEAL_STORE: { getByName: (name) => new Proxy({}, { get: (_, method) => call(name, method) }) },
    CARDSEAL_FALLBACK: {
      get: (...args) => unlessFaulty("kv", () => kv.get(...args)),
      put: (...args) => unlessFaulty("kv", () => kv.put(...args)),
    },
  };
}

const real = createWorker(config);

export class CardStore extends real.CardStore {
  constructor(state, env) {
    super(state, faulty(env));
  }
  async alarmTime() {
    return this.ctx.storage.getAlarm();
  }
  async restart() {
    this.ctx.abort();
  }
  async ring() {
    return this.alarm();
  }
  async query(sql) {
    return this.ctx.storage.sql.exec(sql).toArray();
  }
}

/** Stands for the rest of a user's own Worker. */
async function echo(result) {
  if (result instanceof Response) return result;
  const { url, method, headers } = result;
  return Response.json({
    url,
    method,
    headers: { "cardseal-caller": headers.get("cardseal-caller") ?? undefined },
    body: await result.text(),
  });
}

export default {
  async fetch(request, env, context) {
    if (request.url.endsWith("/__test")) {
      const { call, readKv, ...changes } = await request.json();
      Object.assign(faults, changes);
      const result = call && (await env.CARDSEAL_STORE.getByName("cardseal")[call[0]](call[1]));
      const kvCopy = readKv && (await env.CARDSEAL_FALLBACK.get("publication"));
      return Response.json({ ...faults, result, kvCopy });
    }
    const tls = request.headers.get("x-test-tls");
    const seen = tls ? new Request(request, { cf: { tlsClientAuth: JSON.parse(tls) } }) : request;
    const response = faults.embedded
      ? await real.handle(seen, faulty(env), context).then(echo)
      : await real.worker.fetch(seen, faulty(env), context);
    if (!faults.stripCacheHeaders) return response;
    const stripped = new Response(response.body, response);
    for (const name of ["cache-control", "cdn-cache-control", "vary"]) stripped.headers.delete(name);
    return stripped;
  },
};
