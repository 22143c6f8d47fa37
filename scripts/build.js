// Builds dist/: the Worker and the libraries as plain modules with types, and the CLI as a bundle.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

// In a checkout, npx runs this before every command, perhaps beside a running `npm start`.
const sources = readdirSync("src", { recursive: true })
  .filter((name) => name.includes("."))
  .map((name) => `src/${name}`);
const inputs = createHash("sha256");
for (const file of [
  ...sources.sort(),
  "scripts/build.js",
  "tsconfig.json",
  "package.json",
  "package-lock.json",
].filter(existsSync)) {
  inputs.update(file).update(readFileSync(file));
}
const stamp = inputs.digest("hex");
if (existsSync("dist/.stamp") && readFileSync("dist/.stamp", "utf8") === stamp) process.exit(0);
rmSync("dist", { recursive: true, force: true });

const tsc = fileURLToPath(new URL("bin/tsc", import.meta.resolve("typescript/package.json")));
for (const project of [".", "src/worker"])
  execFileSync(process.execPath, [tsc, "-p", project], { stdio: "inherit" });
rmSync("dist/cli", { recursive: true });

async function pageAsset(entry) {
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    minify: true,
    target: "es2022",
    write: false,
  });
  const { text } = outputFiles[0];
  return JSON.stringify({ text, hash: `sha256-${createHash("sha256").update(text).digest("base64")}` });
}
const [script, style] = [await pageAsset("src/page/main.ts"), await pageAsset("src/page/style.css")];
writeFileSync(
  "dist/built.js",
  `export const script = ${script};\nexport const style = ${style};\nexport const release = "${stamp}";\n`,
);

/** tuf-js loads a large HTTP client for its default fetcher, and cardseal always gives it another fetcher. */
const withoutDefaultFetcher = {
  name: "without-default-fetcher",
  setup: ({ onLoad }) => onLoad({ filter: /node_modules.make-fetch-happen./ }, () => ({ contents: "" })),
};

// Loading a few chunks starts several times faster than resolving hundreds of modules.
const { metafile } = await build({
  metafile: true,
  entryPoints: ["src/cli/main.ts"],
  outdir: "dist/bin",
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  platform: "node",
  mainFields: ["module", "main"],
  // Its Node build reads process.env for every token.
  alias: { yaml: "./node_modules/yaml/browser/index.js" },
  external: ["wrangler", "@a2a-js/sdk"],
  inject: ["src/cli/fetch.ts"],
  plugins: [withoutDefaultFetcher],
  banner: {
    js: 'import { createRequire as cardsealRequire } from "node:module"; const require = cardsealRequire(import.meta.url);',
  },
});
chmodSync("dist/bin/main.js", 0o755);

const bundled = new Set(
  Object.keys(metafile.inputs).flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []),
);
const notices = [...bundled].sort().flatMap((folder) =>
  readdirSync(folder)
    .filter((name) => /^licen[cs]e/i.test(name))
    .map((name) => `${folder}\n\n${readFileSync(`${folder}/${name}`, "utf8")}`),
);
writeFileSync("dist/bin/LICENSES.txt", notices.join("\n\n"));
writeFileSync("dist/.stamp", stamp);
