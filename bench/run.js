// npm run bench [-- SECTION…]. Prints the tables of docs/benchmarks.md.
import { rmSync } from "node:fs";
import { cpus } from "node:os";
import { growth, refusals, startUp } from "./commands.js";
import { flood, soak } from "./endurance.js";
import { extendedCard, forwarding, manyTenants, publicCard } from "./http.js";
import { startIssuer } from "./inputs.js";
import { library } from "./library.js";
import { isPinned, SCRATCH, stopAll } from "./servers.js";

const SECTIONS = {
  public: publicCard,
  extended: extendedCard,
  tenants: manyTenants,
  forwarding,
  library,
  start: startUp,
  growth,
  refusals,
  flood,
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
