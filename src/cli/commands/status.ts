import { toTheSecond } from "../../base/time.ts";
import { AdminClient, type AdminOptions } from "../admin-client.ts";
import { EXIT } from "../exit.ts";
import { present, print, printFact, showStatus } from "../terminal.ts";

export async function status(options: AdminOptions): Promise<void> {
  const admin = await AdminClient.connect(options);
  let state = await admin.call("status");
  // After a deploy, each call makes the store check more of its tenants against the new config.
  for (let round = 1; !state.tenants.checked; round++) {
    showStatus(`Trying the stored tenants on this config: round ${round}`);
    state = await admin.call("status");
  }
  showStatus("");
  const {
    healthy,
    publication,
    activeKey,
    nextRotation,
    masterKeys,
    tenants,
    problems,
    warnings = [],
  } = state;
  present(options, state, () => {
    print(healthy ? ["green", "Healthy: "] : ["red", "Unhealthy: "], admin.base.href);
    printFact(
      "card",
      publication &&
        `signed ${toTheSecond(publication.issuedAt)}, valid until ${toTheSecond(publication.expiresAt)}`,
    );
    printFact("active key", activeKey);
    printFact("next rotation", nextRotation && toTheSecond(nextRotation));
    printFact(
      "root of trust",
      state.root && `version ${state.root.version}, valid until ${state.root.expiresAt}`,
    );
    printFact("master key", masterKeys.inUse);
    for (const id of masterKeys.removable)
      printFact("", `${id} can go: no stored key needs it. Backups made under it still do.`);
    printFact("KV copy", state.fallbackPending ? "pending" : "current");
    printFact("tenants", `${tenants.configured} in the config, ${tenants.stored} in the store`);
    for (const { message } of problems) print(["red", "problem: "], message);
    for (const { message } of warnings) print(["yellow", "warning: "], message);
  });
  if (!healthy) process.exitCode = EXIT.bad;
}
