import { existsSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { didYouMean } from "../../base/findings.ts";
import type { JsonObject } from "../../base/json.ts";
import { quote } from "../../base/json.ts";
import { chooseAgent, noSuchAgent } from "../../config/config.ts";
import { environmentsIn } from "../../config/environments.ts";
import { Failure } from "../exit.ts";
import type { Common } from "../terminal.ts";

const NAMES = ["cardseal.yaml", "cardseal.yml", "cardseal.json"];

export function findConfig({ config }: Common, dir = "."): string | undefined {
  const [found, another] =
    config === undefined ? NAMES.map((name) => join(dir, name)).filter(existsSync) : [config];
  if (another) throw new Failure("usage", `Both ${found} and ${another} are here. Choose one with --config.`);
  return found;
}

export function requireConfig(options: Common): string {
  const found = findConfig(options);
  if (found === undefined)
    throw new Failure(
      "usage",
      "There is no cardseal.yaml here. Run `cardseal init`, or name one with --config.",
    );
  return found;
}

/** Refuses an `--env` that the config does not have: it would quietly mean production. */
export function requireEnvironment(config: JsonObject, env: string | undefined): void {
  const names = environmentsIn(config);
  if (env === undefined || names.includes(env)) return;
  const advice =
    didYouMean(env, names) ??
    (names.length > 0 ? `It has: ${names.join(", ")}.` : "Add it under environments.");
  throw new Failure("usage", `The config has no environment ${quote(env)}. ${advice}`);
}

/** The agent that `--agent` names. */
export function requireAgent<A extends { name: string }>(agents: readonly A[], name: string | undefined): A {
  const agent = chooseAgent(agents, name);
  if (agent) return agent;
  throw new Failure("usage", noSuchAgent(agents, name));
}

/** A file that the config at `configFile` names. */
export function fileNamed(name: string, configFile: string): string {
  return isAbsolute(name) ? name : join(dirname(configFile), name.replaceAll("\\", "/"));
}
