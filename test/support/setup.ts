import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";

/** Bundles the test Worker once, into a scratch folder that every test's files go under. */
export default async function setup() {
  const scratch = mkdtempSync(join(tmpdir(), "cardseal-test-"));
  process.env.CARDSEAL_TEST_SCRATCH = scratch;
  await build({
    entryPoints: ["test/support/worker.js"],
    outfile: join(scratch, "worker.js"),
    bundle: true,
    format: "esm",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:workers", "./compiled.js"],
  });
  return () => rmSync(scratch, { recursive: true, force: true });
}
