import { existsSync } from "node:fs";
import { Failure } from "../exit.ts";
import type { Common } from "../terminal.ts";

const NAMES = ["cardseal.yaml", "cardseal.yml", "cardseal.json"];

export function findConfig({ config }: Common): string | undefined {
  const [found, another] = config === undefined ? NAMES.filter((name) => existsSync(name)) : [config];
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
