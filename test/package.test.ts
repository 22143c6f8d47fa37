import { appendFileSync, cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { apiKeyScheme, card } from "./support/cards.ts";
import { run, serve } from "./support/cli.ts";
import { mockCloudflare } from "./support/cloudflare-api.ts";
import { samplesOf } from "./support/manual.ts";
import { folder, ROOT, skip } from "./support/scratch.ts";
import { freePort } from "./support/workerd.js";

/** A folder with Node 24, and with a Python that has Starlette and PyJWT. */
const tools = process.env.CARDSEAL_TEST_TOOLS;
const [, , setUp, plan, requireKey, dev, addCustomer, keepKey, call, inJs, inPython, deploy] = samplesOf(
  "README.md",
).map(({ code }) => code.trimEnd());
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
  const result = await run("bash", ["-euo", "pipefail", "-c", line], options);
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
  return setUp.split("\n")[1];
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
  ["a JS agent, from a tarball, on this Node", fromTarball, PATH, "node agent.js", inJs, false],
  [
    "a Python agent whose customer has a key already, from a git URL, on Node 24 with the newest wrangler",
    fromGit,
    tools + delimiter + PATH,
    "python agent.py",
    inPython,
    true,
  ],
])(
  "the README's walk leads to a customer's first call, for %s",
  async ([, install, path, agentCommand, change, hasKey], context) => {
    if (!tools) skip(context, "it installs from the registry, so only .ci/run runs it");
    const cwd = folder();
    const [port, agentPort] = [await freePort(), await freePort()];
    const local = (text) => text.replaceAll(":8787", `:${port}`).replaceAll(":9000", `:${agentPort}`);
    const supportedInterfaces = [
      { url: local("http://localhost:9000/a2a"), protocolBinding: "JSONRPC", protocolVersion: "1.0" },
    ];
    const security = hasKey && {
      securitySchemes: { key: apiKeyScheme() },
      securityRequirements: [{ schemes: { key: {} } }],
    };
    const CARD = JSON.stringify(card({ supportedInterfaces, ...security }));
    const options = { cwd, env: { ...CLEAN, PATH: path, CARD, PORT: agentPort } };
    const file = agentCommand.split(" ")[1];
    const source = readFileSync(join(ROOT, "test/support/agents", file), "utf8");
    const startAgent = (text, env = {}) => {
      writeFileSync(join(cwd, file), text);
      return serve("bash", ["-c", agentCommand], { cwd, env: { ...options.env, ...env }, until: /running/ });
    };

    const [npmInit, , init] = setUp.split("\n");
    await must(`${npmInit}\n${await install(cwd)} express\nnpm pkg set type=module`, options);
    const ownKey = crypto.randomUUID();
    const agent = await startAgent(source, hasKey ? { OWN_KEY: ownKey } : {});
    await must(local(init), options);
    appendFileSync(join(cwd, "cardseal.yaml"), hasKey ? plan : `${plan}\n${requireKey}`);
    const worker = await serve("bash", ["-c", `${local(dev)} --port ${port}`], {
      ...options,
      until: /issue-key/,
    });
    expect(worker.output).toContain(local("calls http://127.0.0.1:8787/a2a"));
    if (hasKey) writeFileSync(join(cwd, "key.txt"), ownKey);
    const [create, issueKey] = addCustomer.split("\n");
    const getKey = hasKey ? keepKey : `${issueKey}\necho "$KEY" > key.txt`;
    const first = await must(local([create, getKey, call].join("\n")), options);
    expect(first).toMatch(/The Pro plan, for acme.*Verified.*for the tenant acme.*Hello, stranger/s);

    await agent.stop();
    await startAgent(source.replace(/^.*(\/\/|#) mount$/m, () => local(change)));
    expect(await must(local(`KEY=$(cat key.txt)\n${call}`), options)).toContain("Hello, acme.");
    const statusAt = async (url, headers) => {
      const init = {
        method: "POST",
        body: "{}",
        headers: { "content-type": "application/json", ...headers },
      };
      return (await fetch(local(url), init)).status;
    };
    expect(await statusAt("http://127.0.0.1:8787/a2a"), "without a key").toBe(401);
    const roundTheWorker = await statusAt("http://127.0.0.1:9000/a2a", {
      "cardseal-caller": "made.up.token",
    });
    expect(roundTheWorker).toBe(file === "agent.js" ? 500 : 401);
    const url = local("http://127.0.0.1:8787");
    for (const line of [`verify ${url}`, `keys rotate --url ${url}`, `verify ${url}`])
      await must(`npx cardseal ${line}`, options);
    await worker.stop();
    await must("npx wrangler deploy --dry-run", options);

    const api = await mockCloudflare();
    for (const line of deploy.split("\n").filter((step) => !step.includes("login")))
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
