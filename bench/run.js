// npm run bench [-- SECTION…]. Prints the tables of docs/benchmarks.md.
import { rmSync } from "node:fs";
import { cpus } from "node:os";
import { business } from "./business.js";
import { growth, refusals, startUp } from "./commands.js";
import { flood, memory, soak } from "./endurance.js";
import { fleet } from "./fleet.js";
import { forwarding, manyTenants, newTenants, publicCard, returningTenants } from "./http.js";
import { startIssuer } from "./inputs.js";
import { callers, library } from "./library.js";
import { objectCalls } from "./object.js";
import { pinning } from "./pinning.js";
import { isPinned, SCRATCH, stopAll } from "./servers.js";
import { sweep } from "./sweep.js";

const SECTIONS = {
  public: publicCard,
  new: newTenants,
  returning: returningTenants,
  object: objectCalls,
  tenants: manyTenants,
  fleet,
  pinning,
  forwarding,
  library,
  callers,
  start: startUp,
  sweep,
  growth,
  business,
  refusals,
  flood,
  memory,
  soak,
};
const asked = process.argv.slice(2);
if (asked.some((name) => !Object.hasOwn(SECTIONS, name))) {
  console.error(`The sections are: ${Object.keys(SECTIONS).join(", ")}.`);
  process.exit(2);
}

console.log(
  `${cpus().length} x ${cpus()[0].model}, Node ${process.version}${isPinned ? "" : ". Without taskset, nothing is pinned to a core."}`,
);
const issuer = await startIssuer();
for (const name of asked.length > 0 ? asked : Object.keys(SECTIONS).filter((section) => section !== "soak")) {
  try {
    await SECTIONS[name](issuer);
  } finally {
    await stopAll();
    rmSync(SCRATCH, { recursive: true, force: true });
  }
}
