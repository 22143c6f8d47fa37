import type { Path } from "../base/json.ts";

/** These are stable: programs may branch on them. docs/verifying.md explains each. */
export type CardErrorCode =
  | "network"
  | "http_status"
  | "insecure_url"
  | "redirect"
  | "too_large"
  | "malformed"
  | "no_trust"
  | "unsigned"
  | "algorithm"
  | "untrusted_jku"
  | "unknown_key"
  | "unpinned_key"
  | "untrusted_metadata"
  | "bad_signature"
  | "altered"
  | "expired"
  | "wrong_audience"
  | "wrong_agent"
  | "partly_signed"
  | "schemes_unsigned"
  | "no_interface"
  | "extension_required";

interface Details {
  cause?: unknown;
  status?: number;
  uncovered?: Path[];
}

/** The only error that this library throws. */
export class CardError extends Error {
  override readonly name = "CardError";
  readonly code: CardErrorCode;
  /** The HTTP status, if the code is `http_status`. */
  readonly status: number | undefined;
  /** The fields that the signature leaves out, if the code is `partly_signed`. */
  readonly uncovered: Path[] | undefined;

  constructor(code: CardErrorCode, message: string, { cause, status, uncovered }: Details = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    this.status = status;
    this.uncovered = uncovered;
  }
}

/** Whether the check could not be made, as opposed to having failed. */
export function isInconclusive({ code, status = 0 }: CardError): boolean {
  return code === "network" || (code === "http_status" && (status >= 500 || status === 429));
}
