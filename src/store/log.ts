import { Problem } from "../api/problem.ts";

/** Logs one line of JSON, so that users' text stays text. Never pass it a credential, or a URL with its query. */
export function log(event: string, fields: Record<string, unknown> = {}): void {
  console.log(JSON.stringify({ event, ...fields }));
}

const WARNINGS_A_SECOND = 100;
const warnings = { second: 0, count: 0 };

/**
 * Like `log`, for a refusal or a failure. `cardseal dev` prints these. The rate is limited, so a flood does not get a
 * line for each request.
 */
export function warn(event: string, fields: Record<string, unknown>): void {
  const second = Math.floor(Date.now() / 1000);
  Object.assign(warnings, { second, count: second === warnings.second ? warnings.count + 1 : 1 });
  if (warnings.count <= WARNINGS_A_SECOND) console.warn(JSON.stringify({ event, ...fields }));
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Logs an exception that nobody expected, and returns the answer to it. Unlike in an outage, trying again will not
 * help.
 */
export function bug(error: unknown): Problem {
  warn("request.failed", { cause: messageOf(error) });
  return new Problem(
    500,
    "internal",
    "The request failed, through a fault in cardseal. The Worker's log has the cause.",
  );
}
