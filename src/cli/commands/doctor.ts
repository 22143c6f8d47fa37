import { sameJson } from "../../base/json.ts";
import { HTTP_BINDINGS } from "../../card/calls.ts";
import { hasCredential } from "../../card/rules/secrets.ts";
import type { AgentInterface, Card } from "../../card/types.ts";
import { isLoopback, isPrivateHost, parseUrl, urlsOf } from "../../card/urls.ts";
import { agentUrl } from "../../client/agent-url.ts";
import { requireOk, secureUrl, shown } from "../../client/http.ts";
import { ReceivedCard, readHeader } from "../../client/received.ts";
import { type CheckResult, Examination, jsonOf } from "../doctor/examination.ts";
import { checkDrift, checkGate, checkOrigin } from "../doctor/gate.ts";
import { checkAnswers, checkExtendedCard, MAX_INTERFACES, nameOf } from "../doctor/interfaces.ts";
import { checkRoot } from "../doctor/root.ts";
import { checkServing } from "../doctor/serving.ts";
import { checkSignatures } from "../doctor/signatures.ts";
import { EXIT, Failure } from "../exit.ts";
import { fetchCard, loadCard } from "../files/card-file.ts";
import { readKeys } from "../files/jwks-file.ts";
import { parseSource } from "../files/read.ts";
import { isUrl } from "../files/read-bytes.ts";
import { parseHeaders } from "../headers.ts";
import { type Common, present, print, say } from "../terminal.ts";

interface Options extends Common {
  send?: string;
  origin?: string;
  header?: string[];
  tenant?: string;
  jwks?: string;
  root?: string;
  trustOrigin?: string[];
}

const COLORS = { pass: "green", warn: "yellow", fail: "red", skip: "dim", note: "dim" } as const;
const STATUS_OF = { error: "fail", warning: "warn", note: "note" } as const;

export async function doctor(target: string, options: Options): Promise<void> {
  const { base } = agentUrl(target);
  if (options.origin !== undefined && !isUrl(options.origin))
    throw new Failure("usage", "--origin takes a URL, such as https://origin.example.com.");
  const origins = [base.origin, ...(options.trustOrigin ?? []).map((origin) => secureUrl(origin).origin)];
  const trust = { url: target, tenant: options.tenant, jwks: await readKeys(options) };
  const exam = new Examination(trust, parseHeaders(options.header), origins);

  // The card is public if it can be had without the credentials, and it is then examined without them.
  let { url, answer } = await fetchCard(target);
  if (answer.status !== 200 && options.header) {
    ({ url, answer } = await fetchCard(target, options.header));
    exam.lockedCard = url;
    const signatures = answer.status === 200 ? new ReceivedCard(answer.bytes).signatures : [];
    exam.isPrivate = signatures.some((signature) => readHeader(signature).aud !== undefined);
    const message = "The card needs a credential, so a client that has none cannot discover the agent.";
    exam.note("public", exam.isPrivate ? "note" : "warn", message);
  }
  requireOk(answer, url);
  await exam.attempt("serving", () => checkServing(exam, url, answer));
  let isSigned = false;
  await exam.attempt("signature", async () => {
    isSigned = await checkSignatures(exam, answer.bytes, "The card");
    const unversioned = await exam.get(url, {});
    const contentOf = (json: object): object => ({ ...json, signatures: null });
    if (!sameJson(contentOf(jsonOf(unversioned)), contentOf(jsonOf(answer))))
      await checkSignatures(exam, unversioned.bytes, "The card for 0.3 clients");
  });

  if (isSigned || options.root) await exam.attempt("root", () => checkRoot(exam, base, options.root));

  const source = await parseSource(shown(url), answer.bytes);
  const { draft, findings } = await loadCard(source, { rules: "all", local: isLoopback(base) });
  for (const { level, rule, path, message, fix } of findings)
    exam.note(rule, STATUS_OF[level], `${path && `${path}: `}${message} ${fix}`);
  if (findings.every(({ level }) => level === "note")) exam.note("lint", "pass", "The card breaks no rule.");
  // A card that breaks a rule may still have interfaces worth trying, unless one holds a credential.
  if (draft && !urlsOf(draft).some(({ text }) => hasCredential(text)))
    await checkInterfaces(exam, draft, base, isSigned, options);

  const { results } = exam;
  const count = (status: CheckResult["status"]): number =>
    results.filter((result) => result.status === status).length;
  present(options, { ok: count("fail") === 0, checks: results }, () => {
    for (const { id, status, message } of results)
      print([COLORS[status], `${status}  `], message, ["dim", ` [${id}]`]);
    say(
      `${count("pass")} passed, ${count("warn")} warned, ${count("fail")} failed, ${count("skip")} skipped.`,
    );
  });
  if (count("fail") > 0) process.exitCode = count("fail") > exam.inconclusive ? EXIT.bad : EXIT.inconclusive;
}

async function checkInterfaces(
  exam: Examination,
  card: Card,
  base: URL,
  isSigned: boolean,
  { send: text, origin }: Options,
): Promise<void> {
  const tried: AgentInterface[] = [];
  let isGated = false;
  async function examine(entry: AgentInterface, isPublic: boolean): Promise<void> {
    const reason = whyNotToTry(entry, base);
    if (reason) return exam.note("interface", "skip", `${nameOf(entry)} is not tried: ${reason}.`);
    if (isPublic) tried.push(entry);
    await exam.attempt("interface", async () => {
      await checkAnswers(exam, entry);
      isGated = (await checkGate(exam, card, entry)) || isGated;
      if (card.capabilities.extendedAgentCard) await checkExtendedCard(exam, entry, isSigned);
    });
  }
  for (const entry of card.supportedInterfaces.slice(0, MAX_INTERFACES)) await examine(entry, true);
  const known = new Set(card.supportedInterfaces.map(nameOf));
  const own = exam.ownInterfaces.filter((entry) => !known.has(nameOf(entry)));
  for (const entry of own.slice(0, MAX_INTERFACES)) await examine(entry, false);

  if (origin === undefined) {
    exam.note("origin", "skip", "To check the agent behind the Worker, and its own card, pass --origin URL.");
  } else {
    const { base: behind } = agentUrl(origin);
    await exam.attempt("origin", () => checkOrigin(exam, card, base, behind, isGated));
    await exam.attempt("drift", () => checkDrift(exam, card, base, behind));
  }
  const [preferred] = tried;
  if (text === undefined || preferred === undefined) {
    const reason = text ? "No interface can take a message." : "No message was sent. --send TEXT sends one.";
    return exam.note("send", "skip", reason);
  }
  await exam.attempt("send", async () =>
    (await import("../doctor/send.ts")).checkSending(exam, card, preferred, text),
  );
}

function whyNotToTry(entry: AgentInterface, base: URL): string | undefined {
  const url = parseUrl(entry.url);
  if (!url || !HTTP_BINDINGS.includes(entry.protocolBinding)) return "doctor speaks JSONRPC and HTTP+JSON";
  const leadsInside = isPrivateHost(url) && !isPrivateHost(base);
  return leadsInside ? "a stranger's card may not steer doctor into your network" : undefined;
}
