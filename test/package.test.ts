import { cpSync, existsSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { oldCard } from "./support/cards.ts";
import { run, serve } from "./support/cli.ts";
import { mockCloudflare } from "./support/cloudflare-api.ts";
import { samplesOf } from "./support/manual.ts";
import { folder, ROOT, SHARED, skip } from "./support/scratch.ts";
import { freePort } from "./support/workerd.js";

const node24 = process.env.CARDSEAL_TEST_NODE24;
const [, , setUp, deploy] = samplesOf("README.md").map(({ code }) => code.trim().split("\n"));
/** As in a new terminal: without what `npm test` puts in the environment. */
const CLEAN = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) =>
      /^npm_(package|lifecycle|execpath|node|command|config_(local_prefix|prefix|global_prefix|node_gyp))/.test(
        name,
      ),
    )
    .map((name) => [name, undefined]),
);
const PATH = process.env.PATH.split(delimiter)
  .filter((dir) => !dir.includes("node_modules"))
  .join(delimiter);

async function must(line, options) {
  const result = await run("bash", ["-c", line], options);
  expect(result.code, `${line}\n${result.all}`).toBe(0);
  return result.stdout;
}

async function fromTarball(cwd) {
  const [{ files }] = JSON.parse(await must(`npm pack --json --pack-destination "${cwd}"`, { cwd: ROOT }));
  expect(
    files
      .map(({ path }) => path)
      .filter((path) => !/^(dist\/|docs\/|(README|CHANGELOG)\.md$|LICENSE$|package\.json$)/.test(path)),
  ).toEqual([]);
  return setUp[1];
}

async function fromGit() {
  const repo = folder();
  const tracked = (await must("git ls-files -z --cached --others --exclude-standard", { cwd: ROOT })).split(
    "\0",
  );
  for (const file of tracked.filter((name) => name && existsSync(join(ROOT, name))))
    cpSync(join(ROOT, file), join(repo, file));
  await must(
    "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test",
    { cwd: repo },
  );
  return `npm install "git+file://${repo}" wrangler@4`;
}

test.for([
  ["a tarball, on this Node", fromTarball, PATH],
  ["a git URL, on Node 24 with the newest wrangler", fromGit, node24 + delimiter + PATH],
])(
  "installed from %s, the package does what the README says",
  { timeout: 600_000 },
  async ([, install, path], context) => {
    if (!node24) skip(context, "it installs from the registry, so only .ci/run runs it");
    const cwd = folder({ "my-card.json": oldCard() });
    const outside = join(SHARED, "inputs/commerce-v0.3-japanese.json");
    if (existsSync(outside)) cpSync(outside, join(cwd, "my-card.json"));
    const options = { cwd, env: { ...CLEAN, PATH: path } };
    const [npmInit, , init, dev] = setUp;
    for (const line of [npmInit, await install(cwd), init]) await must(line, options);

    const port = await freePort();
    const server = await serve("bash", ["-c", `${dev} --port ${port}`], { ...options, until: /keys rotate/ });
    const url = `http://127.0.0.1:${port}`;
    for (const line of [`verify ${url}`, `keys rotate --url ${url}`, `verify ${url}`])
      await must(`npx cardseal ${line}`, options);
    await server.stop();
    await must("npx wrangler deploy --dry-run", options);

    const api = await mockCloudflare();
    for (const line of deploy.filter((step) => !step.includes("login")))
      await must(line, { cwd, env: { ...options.env, ...api.env } });
    expect(api.uploads).toHaveLength(1);

    const typed = `import { createWorker } from "cardseal"; import { verifyCard } from "cardseal/client"; import { relay } from "cardseal/relay";
    export const kid: string = (await verifyCard("", {})).kid;
    // @ts-expect-error
    relay({}); 
    // @ts-expect-error
    createWorker({});`;
    writeFileSync(join(cwd, "typed.mts"), typed);
    await must(
      `"${ROOT}/node_modules/.bin/tsc" --noEmit --strict --skipLibCheck --module nodenext --target es2022 typed.mts`,
      options,
    );
    await must(
      `node --input-type=module -e 'import "cardseal/client"; import "cardseal/relay"; import "cardseal/trust"'`,
      options,
    );
  },
);
