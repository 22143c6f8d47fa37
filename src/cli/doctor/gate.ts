import { CALLER, GATE_HEADER, HTTP_BINDINGS } from "../../card/calls.ts";
import { diffCards } from "../../card/diff.ts";
import { moveUrls } from "../../card/move-urls.ts";
import type { AgentInterface, Card } from "../../card/types.ts";
import { parseUrl, withoutSlash } from "../../card/urls.ts";
import { openCard } from "../files/card-file.ts";
import { fetchWith } from "../headers.ts";
import { withPublicUrls } from "../public-urls.ts";
import type { Examination } from "./examination.ts";
import { askForTask, hasLooked, MAX_INTERFACES, nameOf } from "./interfaces.ts";

const asksForCredentials = ({ securityRequirements }: Card): boolean =>
  securityRequirements?.every(({ schemes }) => schemes !== undefined) ?? false;

/** Reports who, if anyone, refuses a call that has no credential. Returns whether that is cardseal. */
export async function checkGate(exam: Examination, card: Card, entry: AgentInterface): Promise<boolean> {
  const answer = await askForTask(exam, entry);
  const where = nameOf(entry);
  const isGated = answer.headers.has(GATE_HEADER);
  const advice = "With calls: authenticate, cardseal admits each call and tells the agent who is calling.";
  if (isGated) exam.note("calls", "pass", `cardseal authenticates the calls to ${where}.`);
  else if (answer.status === 401 || answer.status === 403)
    exam.note("calls", "note", `The agent itself refuses anonymous calls to ${where}. ${advice}`);
  else if (!hasLooked(answer))
    exam.note("calls", "note", `cardseal does not refuse anonymous calls to ${where}.`);
  else if (asksForCredentials(card))
    exam.note(
      "calls",
      "warn",
      `${where} takes anonymous calls, although the card requires a credential. ${advice}`,
    );
  else exam.note("calls", "note", `${where} takes anonymous calls, as the card allows.`);
  return isGated;
}

/**
 * Checks whether callers can go round the Worker. `origin` is the address of the agent `base` behind the Worker. No
 * credential is sent there.
 */
export async function checkOrigin(
  exam: Examination,
  card: Card,
  base: URL,
  origin: URL,
  isGated: boolean,
): Promise<void> {
  const direct = moveUrls(card, [base.href], withoutSlash(origin)).supportedInterfaces.filter(
    ({ url, protocolBinding }) =>
      HTTP_BINDINGS.includes(protocolBinding) && parseUrl(url)?.origin === origin.origin,
  );
  for (const entry of direct.slice(0, MAX_INTERFACES)) {
    const answers = [undefined, fetchWith({ [CALLER.header]: "made.up.token" }, [origin.origin])].map(
      (fetch) => askForTask(exam, entry, fetch),
    );
    const settled = await Promise.allSettled(answers);
    const given = settled.flatMap((each) => (each.status === "fulfilled" ? each.value : []));
    const where = nameOf(entry);
    const [first] = given;
    const fix = "Have the agent verify Cardseal-Caller, or let only Cloudflare reach it.";
    if (given.some(hasLooked))
      exam.note(
        "origin",
        isGated ? "fail" : "warn",
        `${where} serves callers who go round the Worker. ${fix}`,
      );
    else if (!first)
      exam.note(
        "origin",
        "note",
        `${where} cannot be reached from here. That is as it should be, if the address is right.`,
      );
    else if (first.headers.has(GATE_HEADER))
      exam.note("origin", "warn", `${where} is the Worker itself. --origin takes the server behind it.`);
    // The official SDK answers 500 when its userBuilder refuses a caller.
    else if ([401, 403, 500].includes(first.status))
      exam.note(
        "origin",
        "pass",
        `${where} does not serve a caller who goes round the Worker (status ${first.status}).`,
      );
    else
      exam.note(
        "origin",
        "warn",
        `${where} answers ${first.status}, which tells nothing. --origin stands for ${base.href}, so leave the interface's path out of it.`,
      );
  }
  if (direct.length === 0)
    exam.note("origin", "skip", "No interface is under the agent's URL, so none stands at the origin.");
}

/** Compares the card that the agent itself serves with the signed one. */
export async function checkDrift(exam: Examination, signed: Card, base: URL, origin: URL): Promise<void> {
  const own = await openCard(origin.href).then(
    ({ card }) => card,
    () => undefined,
  );
  if (!own)
    return exam.note("drift", "skip", `${origin.href} serves no readable card of its own to compare.`);
  const { changes } = diffCards(signed, withPublicUrls(own, withoutSlash(base), undefined, origin));
  const listed = changes
    .slice(0, 10)
    .map(({ message }) => message)
    .join(" ");
  const drifted = `The running agent's own card differs from the signed one. ${listed} \`cardseal pull\` brings the file up to date, but the config's overlay may add differences of its own.`;
  exam.expect(
    "drift",
    changes.length === 0,
    "The running agent's own card matches the signed one.",
    drifted,
    "warn",
  );
}
