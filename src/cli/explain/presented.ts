import { quote } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { decodeText } from "../../client/parse.ts";
import type { Scheme } from "../../config/config.ts";
import { API_KEY_PREFIX } from "../../keys/secrets.ts";
import { credentialHeaders, presentedAt } from "../../worker/auth/credentials.ts";
import { parseJwt } from "../../worker/auth/jwt.ts";
import { Failure } from "../exit.ts";
import { readBytes } from "../files/read-bytes.ts";
import { parseHeaders } from "../headers.ts";
import { say } from "../terminal.ts";

const HOW = `Give the credential on stdin: by itself, or as header lines such as "Authorization: Bearer …".`;

/**
 * Reads a credential from stdin, and returns what a request with it would present to each scheme. No message repeats
 * the credential.
 */
export async function readPresented(
  schemes: readonly Scheme[],
  named: string | undefined,
): Promise<string[]> {
  if (process.stdin.isTTY) say("Paste the credential, then press Enter and Ctrl-D.");
  const input = decodeText(await readBytes("-", 4 * LIMITS.credentialLength), "The credential").trim();
  const startsAs = (name: string): boolean => input.toLowerCase().startsWith(`${name.toLowerCase()}:`);
  if (/^[\w-]+:\s/.test(input) || credentialHeaders(schemes).some(startsAs)) {
    const request = new Request("https://agent.invalid", { headers: parseHeaders(input.split(/\s*\n/)) });
    return schemes.map(({ carrier }) => presentedAt(carrier, request, ""));
  }
  // `jq .access_token` prints quotes.
  const value = input.replace(/^"(.*)"$/, "$1").replace(/^Bearer +/i, "");
  if (!/^[!-~]+$/.test(value) || value.startsWith("{")) throw new Failure("usage", HOW);
  const { carrier } = named === undefined ? likelyScheme(value, schemes) : namedScheme(named, schemes);
  const presented = carrier.in === "tls" ? value.toLowerCase().replace(/^sha256:|:/g, "") : value;
  return schemes.map((each) =>
    each.carrier.in === carrier.in && each.carrier.name === carrier.name ? presented : "",
  );
}

function namedScheme(named: string, schemes: readonly Scheme[]): Scheme {
  const scheme = schemes.find(({ name }) => name === named);
  if (scheme) return scheme;
  throw new Failure("usage", `--scheme takes one of the config's auth entries: ${namesOf(schemes)}.`);
}

/**
 * Picks the scheme for a bare credential. It never guesses between an API key and an opaque token, because a wrong
 * guess would send the key to the provider.
 */
function likelyScheme(value: string, schemes: readonly Scheme[]): Scheme {
  const types = parseJwt(value)
    ? ["jwt", "introspection"]
    : ["apiKey", ...(value.startsWith(API_KEY_PREFIX) ? [] : ["introspection"])];
  const fitting = schemes.filter(({ auth }) => types.includes(auth.type));
  const [first = schemes[0] as Scheme] = fitting;
  if (fitting.every(({ carrier }) => carrier.in === first.carrier.in && carrier.name === first.carrier.name))
    return first;
  throw new Failure("usage", `That could be for any of ${namesOf(fitting)}. Say which with --scheme.`);
}

function namesOf(schemes: readonly Scheme[]): string {
  return schemes.map(({ name }) => quote(name)).join(", ");
}
