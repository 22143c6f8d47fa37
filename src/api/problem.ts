import { type Finding, isError } from "../base/findings.ts";
import { formatPath } from "../base/json.ts";
import type { Role } from "../base/roles.ts";

/** An RFC 9457 problem, with a stable `code`. */
export interface ProblemBody {
  type: "about:blank";
  title: string;
  status: number;
  code: string;
  detail: string;
  /** How many seconds to wait before trying again. It is also sent as Retry-After. */
  retryAfter?: number;
  findings?: Finding[];
}

const TITLES = {
  400: "Bad Request",
  401: "Unauthorized",
  403: "Forbidden",
  404: "Not Found",
  405: "Method Not Allowed",
  409: "Conflict",
  412: "Precondition Failed",
  413: "Content Too Large",
  422: "Unprocessable Content",
  500: "Internal Server Error",
  502: "Bad Gateway",
  503: "Service Unavailable",
  508: "Loop Detected",
};

export class Problem extends Error {
  readonly body: ProblemBody;

  constructor(
    status: keyof typeof TITLES,
    code: string,
    detail: string,
    more: Pick<ProblemBody, "retryAfter" | "findings"> = {},
  ) {
    super(detail);
    this.body = { type: "about:blank", title: TITLES[status], status, code, detail, ...more };
  }
}

export function forbidden(held: Role, needed: Role, what: string, advice = ""): Problem {
  return new Problem(
    403,
    "forbidden",
    `${what} needs the role ${needed}, and this token has ${held}.${advice}`,
  );
}

export const MAX_FINDINGS = 1000;

export function summarize(finding: Finding): string {
  const place = formatPath(finding.path);
  return `${place && !finding.message.includes(place) ? `${place}: ` : ""}${finding.message} ${finding.fix}`;
}

export function invalid(findings: readonly Finding[]): Problem {
  const errors = findings.filter(isError).slice(0, MAX_FINDINGS);
  const more = errors.length > 1 ? ` (and ${errors.length - 1} more)` : "";
  return new Problem(422, "invalid", `${errors[0] ? summarize(errors[0]) : "Invalid."}${more}`, {
    findings: errors,
  });
}
