import { node } from "./commands.js";
import { race, ratesTable } from "./http.js";
import { cardOf } from "./inputs.js";
import { call } from "./load.js";
import { inTurns, ms, table, times } from "./report.js";
import { BIN, CARD, scratch, startCardseal } from "./servers.js";

export async function pinning(issuer) {
  const start = () => startCardseal(cardOf(2500), issuer.url);
  const [pinned, plain] = [await start(), await start()];
  Object.assign(process.env, { CARDSEAL_ROOT_PASSPHRASE: "bench".repeat(3), XDG_CACHE_HOME: scratch() });
  const run = (line) => node([BIN, ...line.split(" ")], pinned.dir);
  await run(`trust init --root-key keys/root.key --url ${pinned.url}`);
  await race(ratesTable("With a root of trust, against without"), "the public card", [call(CARD)], {
    "with a root": pinned,
    without: plain,
  });

  const row = table("The same two sites", "What", "With a root", "Without", "Ratio");
  const compare = (what, [ours, theirs]) => row(what, ms(ours), ms(theirs), times(ours / theirs));
  const rotate = (server) => () => server.admin("POST", "/keys/rotate?force=true");
  compare("a rotation", await inTurns(15, rotate(pinned), rotate(plain)));
  compare("a rotation, 200 more in a row", await inTurns(200, rotate(pinned), rotate(plain)));
}
