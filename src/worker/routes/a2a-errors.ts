import type { Json } from "../../base/json.ts";

interface A2aError {
  /** The HTTP status on HTTP+JSON. */
  status: number;
  code: number;
  grpc: string;
  message: string;
}

/**
 * Spec 5.4, by ErrorInfo reason. A2A leaves refusals to HTTP, so they share JSON-RPC's general server
 * code. Their messages are the same whatever the cause, which only the log has.
 */
const ERRORS = {
  UNAUTHENTICATED: {
    status: 401,
    code: -32000,
    grpc: "UNAUTHENTICATED",
    message: "Send a valid credential, as the card's securitySchemes describe.",
  },
  PERMISSION_DENIED: {
    status: 403,
    code: -32000,
    grpc: "PERMISSION_DENIED",
    message: "These credentials are not admitted here.",
  },
  RATE_LIMITED: {
    status: 429,
    code: -32000,
    grpc: "RESOURCE_EXHAUSTED",
    message: "Too many new callers are waiting. Try again shortly.",
  },
  UNAVAILABLE: {
    status: 503,
    code: -32000,
    grpc: "UNAVAILABLE",
    message: "Your credentials cannot be checked right now. Try again shortly.",
  },
  INTERNAL: { status: 500, code: -32603, grpc: "INTERNAL", message: "The card service has a fault." },
  INVALID_PARAMS: {
    status: 400,
    code: -32602,
    grpc: "INVALID_ARGUMENT",
    message: "params must be an object, and its tenant a string.",
  },
  INVALID_REQUEST: {
    status: 400,
    code: -32600,
    grpc: "INVALID_ARGUMENT",
    message: 'A request needs "jsonrpc": "2.0", and any id that it has must be a string or a number.',
  },
  UNSUPPORTED_OPERATION: {
    status: 400,
    code: -32004,
    grpc: "FAILED_PRECONDITION",
    message: "This agent has no extended card.",
  },
  EXTENDED_AGENT_CARD_NOT_CONFIGURED: {
    status: 400,
    code: -32007,
    grpc: "FAILED_PRECONDITION",
    message: "The extended card is not configured.",
  },
  VERSION_NOT_SUPPORTED: {
    status: 400,
    code: -32009,
    grpc: "FAILED_PRECONDITION",
    message: "This version of A2A is not supported. The card's supportedInterfaces list those that are.",
  },
} satisfies Record<string, A2aError>;

export type Reason = keyof typeof ERRORS;

export const REASON_BY_STATUS = {
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  429: "RATE_LIMITED",
  500: "INTERNAL",
  503: "UNAVAILABLE",
} as const;

/** An error in A2A's form: spec 9.5 for a JSON-RPC call, which has an `id`, and spec 11.6 otherwise. */
export function a2aError(reason: Reason, id: Json | undefined, headers: Record<string, string>): Response {
  const { status, code, grpc, message } = ERRORS[reason];
  const details = [
    { "@type": "type.googleapis.com/google.rpc.ErrorInfo", reason, domain: "a2a-protocol.org" },
  ];
  if (id === undefined)
    return new Response(JSON.stringify({ error: { code: status, status: grpc, message, details } }), {
      status,
      headers,
    });
  const body = JSON.stringify({ jsonrpc: "2.0", id, error: { code, message, data: details } });
  return new Response(body, { status: status === 400 ? 200 : status, headers });
}
