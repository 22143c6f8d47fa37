import { execFile, fork, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { IS_FULL } from "./effort.ts";
import { folder, ROOT } from "./scratch.ts";
import { ADMIN } from "./site.ts";

export const BIN = join(ROOT, "dist/bin/main.js");

const outcome = ({ code, stdout, stderr }) => ({
  code,
  stdout,
  stderr,
  all: stdout + stderr,
  json: () => JSON.parse(stdout),
});

export function run(command, args, { cwd = folder(), env = {}, input = "" } = {}) {
  return new Promise((resolve) => {
    const options = { cwd, env: { ...process.env, ...env }, maxBuffer: 2 ** 28 };
    const child = execFile(command, args, options, (error, stdout, stderr) =>
      resolve(outcome({ code: error ? error.code : 0, stdout, stderr })),
    );
    child.stdin.on("error", () => {}).end(input);
  });
}

const idleRunners = [];

/** Runs `cardseal`. In the full tests each command is a process of its own, and in the quick ones commands share a few. */
export async function cli(args, { cwd = folder(), env = {}, input = "" } = {}) {
  if (IS_FULL) return run(process.execPath, [BIN, ...args], { cwd, env, input });
  const runner = idleRunners.pop() ?? fork(join(ROOT, "test/support/cli-runner.js"), { execArgv: [] });
  runner.send({ bin: BIN, args, cwd, env: { ...process.env, ...env }, input });
  const [result] = await once(runner, "message");
  idleRunners.push(runner);
  return outcome(result);
}

/** An admin command against a running site. */
export const adminCli = (site, args, options = {}) =>
  cli([...args, "--url", site.url], { ...options, env: { CARDSEAL_ADMIN_TOKEN: ADMIN, ...options.env } });

/** `tenants apply` on a file with this name and content. */
export const applyFile = (site, name, content, ...flags) =>
  adminCli(site, ["tenants", "apply", name, ...flags], { cwd: folder({ [name]: content }) });

/** Runs `cardseal backup`, and gives the file. */
export async function backUp(site) {
  const file = join(folder(), "backup.jsonl");
  expect(await adminCli(site, ["backup", file])).toMatchObject({ code: 0 });
  site.bodies.push(readFileSync(file, "utf8"));
  return file;
}

/** Starts a long-running command in a process group of its own, and ends that group with the test. */
export async function serve(command, args, { cwd, env = {}, until }) {
  const child = spawn(command, args, {
    cwd,
    env: { ...process.env, ...env },
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const closed = once(child, "close");
  const server = {
    output: "",
    async stop() {
      if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, "SIGTERM");
      await closed;
    },
  };
  onTestFinished(server.stop);
  await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk) => {
        server.output += chunk;
        if (until.test(server.output)) resolve();
      });
    }
    closed.then(() => reject(new Error(`${command} stopped: ${server.output}`)));
  });
  return server;
}
