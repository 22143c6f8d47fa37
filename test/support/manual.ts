import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./scratch.ts";

/** A page's fenced code blocks, in order. */
export function samplesOf(page) {
  return [...readFileSync(join(ROOT, page), "utf8").matchAll(/^```(\w+)\n(.*?)^```$/gms)].map(
    ([, language, code]) => ({ language, code }),
  );
}
