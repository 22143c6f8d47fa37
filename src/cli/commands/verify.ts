import { formatPath, isObject } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { toTheSecond } from "../../base/time.ts";
import { agentUrl } from "../../client/agent-url.ts";
import type { Fetch } from "../../client/http.ts";
import { secureUrl } from "../../client/http.ts";
import { interfacesOf } from "../../client/negotiate.ts";
import { decodeObject } from "../../client/parse.ts";
import { type CheckedReceipt, createReceipt, verifyReceipt } from "../../client/receipt.ts";
import { createResolver } from "../../client/resolver.ts";
import type { Trust } from "../../client/trust.ts";
import { checkAgent, type VerifiedCard, type VerifyOptions, verifyCard } from "../../client/verify.ts";
import { EXIT, Failure } from "../exit.ts";
import { readKeys } from "../files/jwks-file.ts";
import { isUrl, readBytes } from "../files/read-bytes.ts";
import { jsonText, PRIVATE, writeNew } from "../files/write.ts";
import { fetchWith, parseHeaders } from "../headers.ts";
import { type Common, present, print, printFact, sayWarning } from "../terminal.ts";

interface Options extends Common {
  jwks?: string;
  root?: string;
  tenant?: string;
  header?: string[];
  receipt?: string;
  allowPartial?: boolean;
  as?: string;
}

export async function verify(target: string | undefined, options: Options): Promise<void> {
  const subject = target ?? options.receipt;
  if (subject === undefined) throw new Failure("usage", "Name an agent's URL, a card file or a receipt.");
  const trust = { jwks: await readKeys(options), allowPartial: options.allowPartial };
  if (target !== undefined && !isUrl(target) && options.receipt)
    throw new Failure("usage", "--receipt records a fetch, so it needs a URL.");
  const result: VerifiedCard & Partial<CheckedReceipt> = isUrl(subject)
    ? await verifyAgent(subject, trust, options)
    : await verifyFile(subject, trust, options);

  const { text: _, ...summary } = result;
  present(options, { ok: !result.revoked, ...summary }, () => describe(result));
  if (result.revoked) process.exitCode = EXIT.bad;
}

async function verifyAgent(
  target: string,
  trust: VerifyOptions,
  { tenant, header, receipt, as }: Options,
): Promise<VerifiedCard> {
  const headers = parseHeaders(header);
  const send = fetchWith(headers, [secureUrl(target).origin]);
  const url = as === undefined ? target : agentUrl(as).base.href + secureUrl(target).search;
  const resolver = createResolver({
    ...trust,
    fetch: as === undefined ? send : standingIn(target, as, send),
  });
  let resolved = await (tenant === undefined
    ? resolver.resolve(url)
    : resolver.extended(url, { tenant, headers }));
  const { capabilities, supportsAuthenticatedExtendedCard: isOlderOn } = resolved.card;
  const hasExtended = isOlderOn || (isObject(capabilities) && capabilities.extendedAgentCard);
  // Given a credential, verify the extended card: a pass on the public card would suggest that the credential works.
  if (tenant === undefined && header) {
    if (hasExtended) resolved = await resolver.extended(url, { headers });
    else sayWarning("The agent offers no extended card, so this is its only one.");
  }
  if (receipt) writeNew(receipt, jsonText(createReceipt(resolved, interfacesOf(resolved.card)[0])), PRIVATE);
  return resolved;
}

/** A fetch that sends each request for the agent's real host to the preview host instead. */
function standingIn(preview: string, real: string, send: Fetch): Fetch {
  const from = agentUrl(real).base;
  const to = agentUrl(preview).base;
  return (input, init) => {
    const url = String(input);
    const moved = url.startsWith(from.href)
      ? to.href + url.slice(from.href.length)
      : url.replace(`${from.origin}/`, `${to.origin}/`);
    return send(url.startsWith(`${from.origin}/`) ? moved : url, init);
  };
}

async function verifyFile(
  file: string,
  trust: VerifyOptions,
  { tenant, as }: Options,
): Promise<VerifiedCard> {
  const bytes = await readBytes(file, LIMITS.configFileBytes);
  const content = bytes.length > LIMITS.configFileBytes ? {} : decodeObject(bytes, file);
  if ("cardsealReceipt" in content) {
    if (tenant !== undefined && content.tenant !== tenant)
      throw new Failure("bad", "The receipt is not for that tenant's card.", "wrong_audience");
    const checked = await verifyReceipt(content, trust);
    checkAgent(checked.url, as);
    return checked;
  }
  if (!trust.jwks && as === undefined)
    throw new Failure(
      "usage",
      "A file does not say whom to trust. Name the agent with --as URL, or its keys with --root FILE, --jwks FILE or --jwks URL.",
    );
  return verifyCard(bytes, { ...trust, tenant, url: as });
}

const WHY: Record<Trust["by"], (url?: string) => string> = {
  origin: (url) => `the agent lists it at ${url}`,
  "pin-and-origin": (url) => `you pinned it, and it is still at ${url}`,
  "jwks-url": (url) => `it is at ${url}, which you named`,
  pin: () => "you pinned it",
  root: () => "it follows from your pinned root",
};

function describe(result: VerifiedCard & Partial<CheckedReceipt>): void {
  const { card, tenant, kid, alg, trust, expiresAt, uncovered, revoked, revocationChecked } = result;
  print(
    revoked ? ["red", "Revoked since: "] : ["green", "Verified: "],
    `${card.name} ${card.version}`,
    tenant === undefined ? "" : `, for the tenant ${tenant}`,
  );
  if (revocationChecked !== undefined)
    printFact("fetched", `${toTheSecond(result.verifiedAt.toISOString())}, from ${result.url}`);
  printFact("agent", result.agent);
  printFact("signed by", `${kid} (${alg})`);
  printFact("trusted as", WHY[trust.by](trust.jwksUrl));
  printFact("valid until", expiresAt ? toTheSecond(expiresAt.toISOString()) : "the signature has no expiry");
  if (uncovered.length > 0) printFact("not signed", uncovered.map(formatPath).join(", "));
  if (revoked)
    printFact(
      "revoked",
      `${toTheSecond(revoked.at)} (${revoked.reason}). The receipt held at its time, but a stolen key could have forged it.`,
    );
  if (revocationChecked === false)
    sayWarning("The agent could not say whether the key has been revoked since.");
}
