import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { applyEdits, modify } from "jsonc-parser";
import { stringify as stringifyToml } from "smol-toml";
import type { Json } from "../base/json.ts";
import { asText, sameJson, valueAt } from "../base/json.ts";
import { entriesAt } from "../card/overlay.ts";
import { Failure } from "./exit.ts";
import { parseWrangler } from "./files/wrangler-file.ts";
import { BUILD_COMMAND, CONFIG_MODULE, WRANGLER } from "./wrangler-settings.ts";

const ENTRY = "cardseal-worker.js";

function entryAround(main: string): string {
  const own = JSON.stringify(`./${main.replace(/^\.\//, "")}`);
  return `import { createWorker } from "cardseal";
import config from "${CONFIG_MODULE}";
import app from ${own};

const { handle, worker, ${WRANGLER.storeClass} } = createWorker(config);

export * from ${own};
export { ${WRANGLER.storeClass} };
export default {
  ...app,
  async fetch(request, env, context) {
    const result = await handle(request, env, context);
    if (result instanceof Response) return result;
    // The options for verifyCaller. A Worker cannot fetch its own address, so the keys come from within.
    const CARDSEAL = { url: config.agents[0].url, fetch: async (url) => worker.fetch(new Request(url), env, context) };
    return app.fetch(result, { ...env, CARDSEAL }, context);
  },
};
`;
}

/** The files that put cardseal around the Worker of an existing wrangler config: a new entry, and that config with the bindings. */
export function embedding(file: string): { entry: Record<string, string>; wrangler: string } {
  const text = readFileSync(file, "utf8");
  const before = parseWrangler(file, text);
  const main = asText(before?.main);
  const refuse = (why: string): Failure =>
    new Failure(
      "bad",
      `Nothing was written: ${why}. Give cardseal a folder of its own, as in \`cardseal init card\`, or call handle yourself, as docs/calls.md shows.`,
      "file_exists",
    );
  if (!before || !/\.[cm]?[jt]sx?$/.test(main) || !existsSync(join(dirname(file), main)))
    throw refuse(`${file} has no main that is a JavaScript or TypeScript file`);
  const code = readFileSync(join(dirname(file), main), "utf8");
  const [exportsDefault, name] = /export\s+default\s+([\w$]*)|\bas\s+default\b/.exec(code) ?? [];
  if (!exportsDefault || name === "class" || code.includes(`class ${name} `))
    throw refuse(`${main} exports no default object with a fetch`);
  if (asText(before.compatibility_date) < WRANGLER.oldestDate)
    throw refuse(`cardseal needs a compatibility_date of ${WRANGLER.oldestDate} or later`);
  if (valueAt(before, ["build", "cwd"])) throw refuse("its build runs in another folder");
  const [apart] =
    Object.entries(before.env ?? {}).find(([, env]) => valueAt(env, ["main"]) || valueAt(env, ["build"])) ??
    [];
  if (apart)
    throw refuse(`env.${apart} has a main or a build of its own, and would be deployed without cardseal`);

  const ownBuild = asText(valueAt(before, ["build", "command"]));
  const command = [ownBuild || [], BUILD_COMMAND].flat().join(" && ");
  const added = {
    durable_objects: { bindings: [{ name: WRANGLER.store, class_name: WRANGLER.storeClass }] },
    migrations: [{ tag: "cardseal", new_sqlite_classes: [WRANGLER.storeClass] }],
    kv_namespaces: [{ binding: WRANGLER.fallback }],
  };
  const changes: [string[], Json][] = [
    [["main"], ENTRY],
    [["build", "command"], command],
  ];
  for (const path of [["durable_objects", "bindings"], ["migrations"], ["kv_namespaces"]])
    changes.push([path, [...entriesAt(before, path), ...entriesAt(added, path)]]);

  const withValue = (source: string, key: string, value: string): string =>
    source.replace(
      new RegExp(`^(\\s*${key}\\s*=\\s*)("(?:[^"\\\\\\n]|\\\\.)*"|'.*?')`, "m"),
      (_, start) => start + JSON.stringify(value),
    );
  // A list that already exists gains one entry and is not replaced, so that its comments stay.
  const editFor = (path: string[], value: Json): [(string | number)[], Json | undefined] =>
    Array.isArray(value) && valueAt(before, path) ? [[...path, -1], value.at(-1)] : [path, value];
  const wrangler = file.endsWith(".toml")
    ? `${withValue(withValue(text, "main", ENTRY), "command", command).trimEnd()}\n\n${stringifyToml({ ...(!ownBuild && { build: { command } }), ...added })}`
    : changes.reduce(
        (source, [path, value]) =>
          applyEdits(
            source,
            modify(source, ...editFor(path, value), {
              formattingOptions: { insertSpaces: !text.includes("\t"), tabSize: 2 },
            }),
          ),
        text,
      );
  const after = parseWrangler(file, wrangler);
  if (!changes.every(([path, value]) => sameJson(valueAt(after, path), value)))
    throw refuse(`${file} cannot be edited safely`);
  return { entry: { [ENTRY]: entryAround(main) }, wrangler };
}
