import { base64url } from "jose";

export const ADMIN_TOKEN = "CARDSEAL_ADMIN_TOKEN";
export const MASTER_KEY = "CARDSEAL_MASTER_KEY";

/** The prefixes let secret scanners, ours included, recognise a leaked one. */
export const API_KEY_PREFIX = "csk_";
export const ADMIN_TOKEN_PREFIX = "csa_";

const FORMS = {
  [ADMIN_TOKEN]: { shape: /^[!-~]{32,}$/, form: "at least 32 ASCII characters, without spaces" },
  [MASTER_KEY]: { shape: /^[\w-]{43}=?$/, form: "32 random bytes in base64url, which is 43 characters" },
};

export type SecretList =
  { values: [string, ...string[]]; fault?: undefined } | { values?: undefined; fault: string };

/**
 * Reads a Worker secret, which is a comma-separated list with the newest value first. One bad entry makes the whole
 * list unusable.
 */
export function readSecretList(name: keyof typeof FORMS, text: unknown): SecretList {
  const { shape, form } = FORMS[name];
  const fix = `Set it with \`wrangler secret put ${name}\`; \`cardseal secrets\` makes a first one.`;
  if (typeof text !== "string" || text.trim() === "") return { fault: `${name} is not set. ${fix}` };
  const values = text.split(",").map((value) => value.trim()) as [string, ...string[]];
  if (values.every((value) => shape.test(value))) return { values };
  return { fault: `${name} is too short or malformed: each entry must be ${form}. ${fix}` };
}

export function randomSecret(prefix = ""): string {
  return prefix + base64url.encode(crypto.getRandomValues(new Uint8Array(32)));
}
