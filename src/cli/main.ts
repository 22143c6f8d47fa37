#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { CommanderError } from "commander";
import { CardError, isInconclusive } from "../client/errors.ts";
import { EXIT, Failure } from "./exit.ts";
import { createProgram } from "./program.ts";
import { printJson, sayError } from "./terminal.ts";

function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  if (error instanceof CardError) {
    const isDevDown = /ECONNREFUSED 127/.test(error.message);
    const isLocked = error.status === 401 && !process.argv.some((word) => word.startsWith("--header"));
    const hint = isDevDown
      ? ". Is `cardseal dev` running there?"
      : isLocked
        ? " import, diff, pull, verify and doctor can send a credential with --header."
        : error.code === "untrusted_jku" || error.code === "wrong_agent"
          ? " For a preview host, verify takes --as with the agent's real URL."
          : "";
    return new Failure(isInconclusive(error) ? "inconclusive" : "bad", error.message + hint, error.code);
  }
  // The system refused a file. Anything else is a bug in cardseal, and its stack trace is wanted.
  if (error instanceof Error && "syscall" in error)
    return new Failure("inconclusive", error.message, "system");
  throw error;
}

// A reader that closes the pipe, as in `cardseal audit | head`, is not an error.
process.stdout.on("error", (error: NodeJS.ErrnoException) =>
  process.exit(error.code === "EPIPE" ? undefined : EXIT.inconclusive),
);

try {
  const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
  await createProgram(version).parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
  } else {
    const { code, message, exitCode } = asFailure(error);
    if (process.argv.includes("--json")) printJson({ ok: false, error: { code, message } });
    sayError(message);
    process.exitCode = exitCode;
  }
}
