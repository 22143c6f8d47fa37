import { existsSync, mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { IS_FULL } from "./effort.ts";

export const ROOT = resolve(import.meta.dirname, "../..");
export const SHARED = resolve(ROOT, "../shared");

/** A new folder with these files in it. Anything but text or bytes is written as JSON. */
export function folder(files = {}) {
  const dir = mkdtempSync(join(process.env.CARDSEAL_TEST_SCRATCH, "t-"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(
      join(dir, name),
      typeof content === "string" || content instanceof Uint8Array
        ? content
        : JSON.stringify(content, null, 2),
    );
  }
  return dir;
}

/** Skips a test that needs something from outside, and says so. CI installs it all, so there it fails instead. */
export function needProgram(context, ...names) {
  const dirs = [...process.env.PATH.split(delimiter), "/usr/sbin"];
  const found = names.flatMap((name) => dirs.map((dir) => join(dir, name))).find(existsSync);
  if (!found && IS_FULL) throw new Error(`${names[0]} is not installed`);
  if (!found) skip(context, `${names[0]} is not installed`);
  return found;
}

export function needShared(context) {
  if (!existsSync(join(SHARED, "cards"))) skip(context, "../shared, which holds outside cards, is absent");
}

export function skip(context, why) {
  console.warn(`Skipped "${context.task.name}": ${why}.`);
  context.skip(why);
}

/** A folder in which this checkout and its tools are installed, as npm would leave them. */
export function installedFolder(files = {}) {
  const dir = folder({ "package.json": { type: "module" }, ...files });
  mkdirSync(join(dir, "node_modules/.bin"), { recursive: true });
  const links = { cardseal: ROOT, ".bin/cardseal": join(ROOT, "dist/bin/main.js") };
  for (const name of ["wrangler", ".bin/wrangler", "@a2a-js", "express", "hono"])
    links[name] = join(ROOT, "node_modules", name);
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(dir, "node_modules", name));
  return dir;
}
