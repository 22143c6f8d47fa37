import { invalid } from "../../api/problem.ts";
import { credentialDigest } from "../../base/bytes.ts";
import { Report } from "../../base/findings.ts";
import { isObject, quote } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { parseWith } from "../../base/parse.ts";
import { decodeText } from "../../client/parse.ts";
import { API_KEY_PREFIX, randomSecret } from "../../keys/secrets.ts";
import { apiKeySchema, shortDigest } from "../../tenants/schema.ts";
import { AdminClient, type AdminOptions, peekConfig } from "../admin-client.ts";
import { Failure } from "../exit.ts";
import { readBytes } from "../files/read-bytes.ts";
import { confirm } from "../prompt.ts";
import { present, print, say } from "../terminal.ts";
import { readExpiry } from "../times.ts";

interface Options extends AdminOptions {
  label?: string;
  expires?: string;
}

/** A shorter key could be found from its digest by trying every candidate. */
const SHORTEST_KEY = 16;

export function issueKey(id: string, options: Options): Promise<void> {
  return register(id, randomSecret(API_KEY_PREFIX), true, options);
}

export async function addKey(id: string, options: Options): Promise<void> {
  if (process.stdin.isTTY) say("Paste the key, then press Enter and Ctrl-D.");
  const key = decodeText(await readBytes("-", LIMITS.credentialLength), "The key").trim();
  if (key.length > LIMITS.credentialLength || !/^[!-~]+$/.test(key)) {
    throw new Failure(
      "bad",
      `Give one key on stdin: ${SHORTEST_KEY} to ${LIMITS.credentialLength} ASCII characters, without spaces.`,
      "bad_key",
    );
  }
  if (key.length < SHORTEST_KEY) {
    throw new Failure(
      "bad",
      `This key is too short to be safe: it needs at least ${SHORTEST_KEY} characters. Give the customer a new one with \`cardseal tenants issue-key\`.`,
      "bad_key",
    );
  }
  return register(id, key, false, options);
}

/** Adds an API key to a tenant. Only the key's digest leaves this machine. */
async function register(id: string, key: string, isNew: boolean, options: Options): Promise<void> {
  const expires = readExpiry(options.expires);
  const report = new Report();
  const digest = await credentialDigest(key);
  const entry = parseWith(apiKeySchema, { digest, label: options.label, expires }, [], report);
  if (!entry) throw new Failure("usage", invalid(report.findings).message);

  const { file, settings } = await peekConfig(options);
  const inConfig = isObject(settings.tenants) && Object.hasOwn(settings.tenants, id);
  if (!inConfig) await (await AdminClient.connect(options)).call("addApiKey", { id }, entry);
  present(options, { id, ...(isNew && { key }), ...entry, stored: !inConfig }, () => {
    if (isNew) print(key);
    if (isNew) say("This key is shown only now.");
    if (!inConfig) return say(`Added the key to ${quote(id)}. It is listed as ${shortDigest(entry.digest)}.`);
    say(`${quote(id)} is in ${file}, so the key works once you add this to its apiKeys and deploy:`);
    say("  - ", ["cyan", JSON.stringify(entry)]);
  });
}

export async function revokeKey(id: string, key: string, options: AdminOptions): Promise<void> {
  const admin = await AdminClient.connect(options);
  await confirm(`This revokes that API key of ${quote(id)}, for good.`, options);
  const labelOrDigest = key.startsWith(API_KEY_PREFIX) ? await credentialDigest(key) : key;
  const result = await admin.call("revokeApiKey", { id }, { key: labelOrDigest });
  present(options, result, () =>
    say(`Revoked ${shortDigest(result.revoked)}. Every location refuses it within 30 seconds.`),
  );
}
