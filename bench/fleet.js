// One site with 200 agents of 10 KB, against a site with one.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { coldStarts } from "./cold-start.js";
import { node } from "./commands.js";
import { race, ratesTable } from "./http.js";
import { cardOf, ids, tenantOf } from "./inputs.js";
import { call } from "./load.js";
import { inTurns, ms, table, times } from "./report.js";
import { BIN, bundle, CARD, settingsFor, startCardseal } from "./servers.js";

const namesOf = (count) => Array.from({ length: count }, (_, i) => `desk${i}`);

/** The settings and the card files of a site. Each agent's card differs, and has an overlay for the profile pro. */
function siteOf(count) {
  const files = {};
  const agents = {};
  for (const name of namesOf(count)) {
    const card = { ...cardOf(10_000), name };
    card.supportedInterfaces[0].url = `https://agent.cardseal.dev/${name}/a2a`;
    files[`${name}.json`] = JSON.stringify(card, null, 2);
    agents[name] = {
      card: `${name}.json`,
      profiles: { pro: { card: { description: `All that ${name} can do.` } } },
    };
  }
  return { files, more: { agents, profiles: { pro: {} } } };
}

export async function fleet(issuer) {
  const [many, one] = [siteOf(200), siteOf(1)];
  const start = ({ files, more }) => startCardseal(undefined, issuer.url, { files, ...more });
  const servers = { "200 agents": await start(many), "one agent": await start(one) };
  const cardsOf = (count) =>
    namesOf(count).map((name) => call(`/${name}${CARD}`, { marker: `"name":"${name}"` }));
  const rates = ratesTable("200 agents of 10 KB, against one");
  await race(rates, "the same card", cardsOf(1), servers);
  servers["200 agents"].calls = cardsOf(200);
  await race(rates, "each agent's card in turn", cardsOf(1), servers);

  const row = table("The same two sites", "What", "200 agents", "One agent", "Ratio");
  const compare = (what, [ours, theirs]) => row(what, ms(ours), ms(theirs), times(ours / theirs));
  const both = (rounds, work) =>
    inTurns(rounds, ...Object.values(servers).map((server) => () => work(server)));
  compare("revoking all keys", await both(5, ({ admin }) => admin("POST", "/keys/revoke-all")));
  compare("`build`", await both(3, ({ dir }) => node([BIN, "build"], dir)));
  const tenants = ids(10_000).map((id) =>
    JSON.stringify({ id, apiKeys: tenantOf(id).apiKeys, profiles: ["pro"] }),
  );
  for (const { dir } of Object.values(servers)) writeFileSync(join(dir, "t.jsonl"), tenants.join("\n"));
  const at = ({ dir, url }, line) => node([BIN, ...line.split(" "), "--url", url], dir);
  compare("`tenants apply`, 10,000 tenants", await both(1, (server) => at(server, "tenants apply t.jsonl")));
  compare("`check --live`, 10,000 tenants", await both(1, (server) => at(server, "check --live")));

  const bare = { script: "export default { fetch: () => new Response() };", hasStore: false };
  const bundles = [many, one].map(({ files, more }) =>
    bundle(settingsFor(undefined, issuer.url, more), undefined, files),
  );
  const starts = await coldStarts([...bundles, bare], `/desk0${CARD}`);
  const mediansOf = (name) => starts.map((each) => each[name]);
  const [ofMany, ofOne, ofWorkerd] = mediansOf("cpu");
  compare("CPU to start the Worker, beyond a bare one's", [ofMany - ofWorkerd, ofOne - ofWorkerd]);
  compare("the first card of a cold isolate and a cold object", mediansOf("first"));
  compare("from starting workerd to that card", mediansOf("total"));
}
