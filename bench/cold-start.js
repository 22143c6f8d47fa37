import { readFileSync } from "node:fs";
import { freePort, startWorkerd } from "../test/support/workerd.js";
import { median } from "./load.js";
import { timed } from "./report.js";
import { SECRETS, SERVER_CORE, scratch } from "./servers.js";

/** The CPU time that a process has used, in milliseconds. */
const cpuOf = ({ pid }) => Number(readFileSync(`/proc/${pid}/schedstat`, "utf8").split(" ")[0]) / 1e6;

/** Starts each Worker in turn and asks it for `path`. Gives the medians of its CPU to start, of that request, and of the two together. */
export async function coldStarts(workers, path) {
  const peers = workers.map((worker) => ({ ...worker, dir: scratch(), rounds: [] }));
  for (let round = 0; round < 22; round++) {
    for (const { script, hasStore, dir, rounds } of peers) {
      const [port, began] = [await freePort(), performance.now()];
      const modules = { "bundle.js": script };
      const server = await startWorkerd({
        dir,
        port,
        modules,
        secrets: SECRETS,
        prefix: SERVER_CORE,
        hasStore,
      });
      const cpu = cpuOf(server);
      const first = await timed(async () => (await fetch(server.url + path)).text());
      // The first round makes the store.
      if (round > 0) rounds.push({ cpu, first, total: performance.now() - began });
      await server.stop();
    }
  }
  return peers.map(({ rounds }) =>
    Object.fromEntries(
      Object.keys(rounds[0]).map((name) => [name, median(rounds.map((each) => each[name]))]),
    ),
  );
}
