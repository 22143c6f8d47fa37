import { LIMITS } from "../../base/limits.ts";
import { asJwks } from "../../client/key-sets.ts";
import { decodeObject } from "../../client/parse.ts";
import type { TrustOptions } from "../../client/trust.ts";
import { Failure } from "../exit.ts";
import { isUrl, readBytes } from "./read-bytes.ts";

/** The keys that `--jwks` or `--root` leads to: pinned ones, the URL of a key set, or those that follow from a root. */
export async function readKeys({
  jwks,
  root,
  site,
}: {
  jwks?: string;
  root?: string;
  site?: string;
}): Promise<TrustOptions["jwks"]> {
  if (root !== undefined && jwks !== undefined)
    throw new Failure("usage", "Pass --root or --jwks, but not both.");
  if (root !== undefined && isUrl(root))
    throw new Failure(
      "usage",
      "--root takes a file that the site's operator gave you. A root fetched from the site would prove nothing.",
    );
  if (root !== undefined) return (await import("../../trust/follow.ts")).followRoot(root, { site });
  if (jwks === undefined || isUrl(jwks)) return jwks;
  return asJwks(decodeObject(await readBytes(jwks, LIMITS.jwksBytes), jwks), jwks);
}
