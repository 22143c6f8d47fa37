import { GATE_HEADER } from "../../card/calls.ts";
import { generationOf } from "../../card/hybrid.ts";
import type { AgentInterface } from "../../card/types.ts";
import { below } from "../../client/agent-url.ts";
import { cardCall, parseEnvelope, resultOf } from "../../client/card-call.ts";
import type { Fetch } from "../../client/http.ts";
import { type Download, secureUrl } from "../../client/http.ts";
import { interfacesOf } from "../../client/negotiate.ts";
import { verifyCard } from "../../client/verify.ts";
import { type CheckResult, type Examination, jsonOf } from "./examination.ts";

export function nameOf({ protocolBinding, protocolVersion, url }: AgentInterface): string {
  return `${protocolBinding} ${protocolVersion} at ${url.replace(/\?.*/, "")}`;
}

/** Asks for a task that does not exist, which changes nothing. */
export function askForTask(exam: Examination, entry: AgentInterface, fetch?: Fetch): Promise<Download> {
  const isOlder = generationOf(entry) === "0.3";
  const id = crypto.randomUUID();
  const headers = { "a2a-version": entry.protocolVersion, "content-type": "application/json" };
  const url = secureUrl(entry.url);
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: isOlder ? "tasks/get" : "GetTask",
    params: { id, tenant: entry.tenant },
  });
  const prefix = isOlder ? "/v1" : entry.tenant ? `/${encodeURIComponent(entry.tenant)}` : "";
  const isRpc = entry.protocolBinding === "JSONRPC";
  return exam.get(
    isRpc ? url : below(url, `${prefix}/tasks/${id}`),
    isRpc ? { method: "POST", headers, body } : { headers },
    fetch,
  );
}

/** Whether the answer shows that the agent looked for that task, and so let the caller in. */
export function hasLooked(answer: Download): boolean {
  return /task[ _]?not[ _]?found|-32001/i.test(JSON.stringify(jsonOf(answer)));
}

/**
 * Checks that an interface answers. Any A2A error counts as an answer, and so does the agent's own refusal of a
 * stranger.
 */
export async function checkAnswers(exam: Examination, entry: AgentInterface): Promise<void> {
  const answer = await askForTask(exam, entry, exam.authenticated);
  const isRpc = entry.protocolBinding === "JSONRPC";
  const json = jsonOf(answer);
  const { status } = answer;
  const withheld = exam.withheldFrom(secureUrl(entry.url));
  const isByGate = answer.headers.has(GATE_HEADER);
  if (isByGate && withheld)
    return exam.note("interface", "skip", `To reach the agent behind ${nameOf(entry)}, ${withheld}.`);
  if (isByGate)
    return exam.note(
      "interface",
      "fail",
      `cardseal refuses your credential at ${nameOf(entry)} (${status}). \`cardseal explain\` says why.`,
    );
  if (!withheld && (status === 401 || status === 403))
    return exam.note(
      "interface",
      "warn",
      `The agent itself refuses the call with your credential at ${nameOf(entry)} (${status}).`,
    );
  const speaksA2a = isRpc
    ? json.jsonrpc === "2.0" && ![-32601, -32009].includes(Number(json.error?.code))
    : status === 404 && hasLooked(answer);
  const said =
    typeof json.error?.code === "number" && json.error.code < 0
      ? `error ${json.error.code}`
      : `status ${status}`;
  exam.expect(
    "interface",
    speaksA2a || status === 401 || status === 403,
    `${nameOf(entry)} answers.`,
    `${nameOf(entry)} does not answer as an A2A agent of that version (${said}).`,
  );
}

function hasCard(answer: Download): boolean {
  const json = jsonOf(answer);
  return answer.status === 200 && (json.result !== undefined || json.skills !== undefined);
}

/** SDK clients ask for the extended card at the interface's URL, so that is where it must be. */
export async function checkExtendedCard(
  exam: Examination,
  entry: AgentInterface,
  isSigned: boolean,
): Promise<void> {
  const { url, init } = cardCall(entry);
  const where = nameOf(entry);
  const anonymous = await exam.get(url, init);
  const code = jsonOf(anonymous).error?.code;
  // These four codes say that the agent lacks the method, the card or the version. Any other code is a refusal of the
  // caller.
  const isRpcRefusal = typeof code === "number" && ![-32601, -32004, -32007, -32009].includes(code);
  const noteAnonymous = (status: CheckResult["status"], what: string): void =>
    exam.note("extended-anonymous", status, `${where} ${what}`);
  if (hasCard(anonymous)) {
    noteAnonymous("fail", "gives an extended card to anonymous callers (spec 13.3).");
  } else if (anonymous.status === 401 || anonymous.status === 403) {
    noteAnonymous("pass", "refuses the extended card to anonymous callers.");
  } else if (anonymous.status === 200 && isRpcRefusal) {
    noteAnonymous("warn", `refuses anonymous callers with error ${code}. Clients expect status 401.`);
  } else {
    const fault = `${where} does not answer the call for the extended card (${code ?? anonymous.status}).`;
    const fix = "Put the Worker in front of the agent, or mount cardseal/relay in it.";
    return exam.note("extended-answered", "fail", `${fault} ${fix}`);
  }

  const withheld = exam.withheldFrom(url);
  if (withheld)
    return exam.note("extended-answered", "skip", `To see the extended card at ${where}, ${withheld}.`);
  const answer = await exam.get(url, init, exam.authenticated);
  const refusal = jsonOf(answer).error?.code ?? answer.status;
  if (!hasCard(answer))
    return exam.note(
      "extended-answered",
      "fail",
      `${where} gives your credential no extended card (${refusal}).`,
    );
  exam.note("extended-answered", "pass", `${where} gives the extended card to your credential.`);
  // A CDN obeys its own header first (RFC 9213).
  const control = answer.headers.get("cdn-cache-control") ?? answer.headers.get("cache-control") ?? "missing";
  const isPrivate = /\b(no-store|private)\b(?!=)/.test(control) && !/\b(public|s-maxage)\b/.test(control);
  // Caches keep an answer to POST only when told to.
  const isUncached = isPrivate || (init.method === "POST" && !/max-?age/.test(control));
  exam.expect(
    "extended-caching",
    isUncached,
    "No shared cache may keep it.",
    `A shared cache could give it to another caller: Cache-Control is ${control}. Send private, no-store.`,
  );
  if (!isSigned)
    return exam.note(
      "extended-signature",
      "skip",
      "The public card has no good signature, so none is expected here.",
    );
  await exam.attempt("extended-signature", async () => {
    const received = init.body ? resultOf(parseEnvelope(answer.bytes)) : answer.bytes;
    const { tenant, card } = await verifyCard(received, exam.trust);
    exam.ownInterfaces = interfacesOf(card);
    const binding = tenant === undefined ? "" : `, and is bound to ${tenant}`;
    exam.note("extended-signature", "pass", `It verifies${binding}.`);
  });
}

/** How many of a card's interfaces are tried. */
export const MAX_INTERFACES = 16;
