import { createInterface } from "node:readline/promises";
import { Failure } from "./exit.ts";
import { printable } from "./terminal.ts";

export function isInteractive(): boolean {
  return Boolean(process.stdin.isTTY && process.stderr.isTTY);
}

export async function ask(question: string, byDefault = ""): Promise<string> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return (
      (await terminal.question(printable(`${question}${byDefault && ` [${byDefault}]`} `))).trim() ||
      byDefault
    );
  } catch {
    throw new Failure("usage", "Cancelled. Nothing was changed.");
  } finally {
    terminal.close();
  }
}

/** Before something that cannot be undone. With no terminal to ask on, only `--yes` will do. */
export async function confirm(what: string, { yes }: { yes?: boolean }): Promise<void> {
  if (yes) return;
  if (!isInteractive()) throw new Failure("usage", `${what} Pass --yes to go ahead.`);
  if (!/^y(es)?$/i.test(await ask(`${what} Go ahead? [y/N]`)))
    throw new Failure("bad", "Nothing was changed.", "declined");
}
