import { utf8 } from "../../base/bytes.ts";
import { formatPath, isObject, type JsonObject } from "../../base/json.ts";
import { SCHEME_TYPES } from "../../card/fields.ts";
import { KeySets } from "../../client/key-sets.ts";
import { ReceivedCard, readHeader } from "../../client/received.ts";
import { trustedKey } from "../../client/trust.ts";
import { isSignatureOf, verifyCard } from "../../client/verify.ts";
import { type Dialect, payloadOf } from "../../signing/dialects.ts";
import type { Examination } from "./examination.ts";

/** Each dialect, the SDKs that verify it, and the header member that those SDKs require. */
const VERIFIERS: [Dialect, string, string][] = [
  ["exact", "Go", "jku"],
  ["pruned", "JS 1.x and Python 1.2+", "typ"],
  ["python-1.1", "Python 1.0 and 1.1", "kid"],
  ["python-0.3", "Python 0.3", "kid"],
];

/** Before it verifies, Python 1.x rebuilds each scheme that has a v0.3 `type` from its flat members. */
function asPythonReads(card: JsonObject): JsonObject {
  if (!isObject(card.securitySchemes)) return card;
  const schemes = Object.entries(card.securitySchemes).map(([name, scheme]) => {
    const flat = isObject(scheme) ? scheme : {};
    const [wrapper] = Object.entries(SCHEME_TYPES).find(([, type]) => type === flat.type) ?? [];
    return [name, wrapper ? { [wrapper]: { ...flat, location: flat.in ?? null } } : scheme];
  });
  return { ...card, securitySchemes: Object.fromEntries(schemes) };
}

/**
 * Verifies the card, and reports for each SDK whether some signature fits its dialect. Returns whether the card is
 * signed.
 */
export async function checkSignatures(exam: Examination, bytes: Uint8Array, form: string): Promise<boolean> {
  const received = new ReceivedCard(bytes);
  if (received.signatures.length === 0) {
    exam.note("signature", "warn", `${form} is not signed.`);
    return false;
  }
  const { kid, uncovered } = await verifyCard(bytes, {
    ...exam.trust,
    tenant: exam.isPrivate ? exam.trust.tenant : undefined,
  });
  exam.expect(
    "signature",
    uncovered.length === 0,
    `${form} verifies with the key ${kid}.`,
    `${form} verifies, but its signature leaves out ${uncovered.map(formatPath).join(", ")}.`,
    "warn",
  );

  const sets = new KeySets();
  const fits = async (dialect: Dialect, needed: string): Promise<boolean> => {
    const { content } = received;
    const payload = utf8(payloadOf(dialect === "python-1.1" ? asPythonReads(content) : content, dialect));
    for (const signature of received.signatures) {
      try {
        const header = readHeader(signature);
        const { key } = await trustedKey(header.kid, header.jku, exam.trust, sets);
        if (header[needed] && (await isSignatureOf(payload, signature, key))) return true;
      } catch {
        // An SDK would also go on to the next signature.
      }
    }
    return false;
  };
  for (const [dialect, sdks, needed] of VERIFIERS) {
    const generation = dialect === "python-0.3" ? received.content.url : received.content.supportedInterfaces;
    if (!generation) continue;
    exam.expect(
      `dialect-${dialect}`,
      await fits(dialect, needed),
      `${form} has a signature on the payload of ${sdks}.`,
      `${form} has no signature that ${sdks} would accept: one on its payload, with ${needed}.`,
    );
  }
  return true;
}
