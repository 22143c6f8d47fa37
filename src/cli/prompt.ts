import { createInterface } from "node:readline/promises";
import { CardError } from "../client/errors.ts";
import { Failure } from "./exit.ts";
import { printable, say, sayError } from "./terminal.ts";

export function isInteractive(): boolean {
  return Boolean(process.stdin.isTTY && process.stderr.isTTY);
}

async function ask(question: string, byDefault = ""): Promise<string> {
  const answer = await readLine(printable(`${question}${byDefault && ` [${byDefault}]`} `), process.stderr);
  return answer.trim() || byDefault;
}

/** Asks a question, and does not show what is typed. */
export async function askSecretly(question: string): Promise<string> {
  // The terminal stops echoing as soon as the reading starts, so that comes before the question.
  const answer = readLine("", undefined);
  process.stderr.write(printable(`${question} `));
  return answer.finally(() => say());
}

async function readLine(prompt: string, output: NodeJS.WriteStream | undefined): Promise<string> {
  const terminal = createInterface({ input: process.stdin, output, terminal: true });
  try {
    return await terminal.question(prompt);
  } catch {
    say();
    throw new Failure("bad", "Nothing was changed.", "declined");
  } finally {
    terminal.close();
  }
}

/** Asks until `read` takes the answer. */
export async function askUntil<T>(
  question: string,
  byDefault: string,
  read: (answer: string) => T | Promise<T>,
): Promise<T> {
  for (;;) {
    const answer = await ask(question, byDefault);
    try {
      return await read(answer);
    } catch (error) {
      if (!(error instanceof Failure || error instanceof CardError)) throw error;
      sayError(error.message);
    }
  }
}

/** Asks before something that cannot be undone. If there is no terminal to ask on, the user must pass `--yes`. */
export async function confirm(what: string, { yes }: { yes?: boolean }): Promise<void> {
  if (yes) return;
  if (!isInteractive()) throw new Failure("usage", `${what} Pass --yes to go ahead.`);
  if (!/^y(es)?$/i.test(await ask(`${what} Go ahead? [y/N]`)))
    throw new Failure("bad", "Nothing was changed.", "declined");
}
