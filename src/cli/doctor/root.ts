import { own, sameJson } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { TRUST_PATH } from "../../card/urls.ts";
import { below } from "../../client/agent-url.ts";
import { TIMESTAMP } from "../../signing/repository.ts";
import type { Root } from "../../signing/root.ts";
import { aboutExpiry, RENEW, rootSchema, whyNotNext } from "../../signing/root.ts";
import type { Metadata } from "../../signing/tuf.ts";
import type { Examination } from "./examination.ts";
import { jsonOf } from "./examination.ts";

/** Reads the site's roots of trust, if it has any, and says whether the last one is fit for pinned customers. */
export async function checkRoot(exam: Examination, base: URL, pinFile?: string): Promise<void> {
  const pin = pinFile === undefined ? undefined : (await import("../../trust/follow.ts")).readPin(pinFile);
  const read = async (name: string): Promise<unknown> =>
    jsonOf(await exam.get(below(base, TRUST_PATH + name), {}));
  let last: Root | undefined;
  for (let version = 1; version <= LIMITS.roots; version++) {
    const root = rootSchema.safeParse(await read(`${version}.root.json`)).data;
    if (!root) break;
    const fault = await whyNotNext(last, root);
    if (fault) return exam.note("root", "fail", fault);
    if (pin?.signed.version === version && !sameJson(pin.signed, root.signed))
      return exam.note(
        "root",
        "fail",
        `${pinFile} is not this site's root ${version}. Ask its operator whether the roots were replaced.`,
      );
    last = root;
  }
  if (!last)
    return exam.note(
      "root",
      pin ? "fail" : "skip",
      "There is no root of trust for customers to pin. `cardseal trust init` makes one.",
    );
  const { version, expires, keys, roles } = last.signed;
  const expiry = aboutExpiry(expires, Date.now());
  const { signatures = [] } = (await read(TIMESTAMP)) as Partial<Metadata<object>>;
  if (!signatures.some(({ keyid }) => own(keys, keyid) && roles.timestamp.keyids.includes(keyid)))
    exam.note(
      "root",
      "fail",
      `Root ${version} does not name the key that signs the metadata, so pinned customers refuse every card. Run ${RENEW}.`,
    );
  else if (expiry) exam.note("root", expiry.hasExpired ? "fail" : "warn", expiry.message);
  else exam.note("root", "pass", `The root of trust, version ${version}, is valid until ${expires}.`);
}
