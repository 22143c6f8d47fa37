import { spawnSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { folder, ROOT, skip } from "./scratch.ts";

/** `cardseal/client` as 0.1.0 released it, from this repository's history. */
export async function releasedClient(context) {
  const dir = folder();
  const extract = spawnSync("sh", ["-c", 'git archive c5acbec src | tar -x -C "$0"', dir], { cwd: ROOT });
  if (extract.status !== 0) skip(context, "this copy has no git history");
  symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
  const outfile = join(dir, "client.mjs");
  const resolveEncoding = ({ onResolve }) =>
    onResolve({ filter: /^#encoding$/ }, () => ({ path: join(dir, "src/client/encoding.ts") }));
  await build({
    entryPoints: [join(dir, "src/client/index.ts")],
    outfile,
    bundle: true,
    format: "esm",
    plugins: [{ name: "encoding", setup: resolveEncoding }],
  });
  return import(outfile);
}
