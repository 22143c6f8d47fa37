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
    minify: true,
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:workers", "./compiled.js"],
  });
  if (!process.env.CARDSEAL_TEST_FULL)
    console.log(
      "These are the quick tests. CARDSEAL_TEST_FULL=1 adds the long ones, and runs each at its full size.",
    );
  return () => rmSync(scratch, { recursive: true, force: true });
}
