import { credentialDigest, fingerprint } from "../../base/bytes.ts";

/**
 * If `presented` is an admin token, returns its fingerprint. Digests are compared, so the time taken reveals nothing
 * about a token.
 */
export async function matchAdminToken(
  presented: string,
  tokens: readonly string[],
): Promise<string | undefined> {
  const given = await credentialDigest(presented);
  for (const token of tokens) if (given === (await credentialDigest(token))) return fingerprint(token);
  return undefined;
}
