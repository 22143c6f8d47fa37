import { eachString, type Path } from "../../base/json.ts";

/**
 * The shapes of secret that the Worker refuses on an admin write. The CLI also runs secretlint, which cannot run in
 * the Worker.
 */
const SHAPES: readonly [name: string, shape: RegExp][] = [
  ["a private key", /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^"-]*/],
  ["a JSON Web Token", /(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{20,}/],
  ["a cardseal key", /\bcs[ka]_[\w-]{43}/],
  ["an AWS access key", /\b(?:AKIA|ASIA)(?!\w*EXAMPLE)[A-Z2-7]{16}\b/],
  [
    "an API token",
    /\b(?:gh[pousr]_|github_pat_|[sr]k_live_|xox[abprs]-|sk-(?:ant|proj)-)(?=[\w-]{0,80}\d)[\w-]{20,}/,
  ],
  ["a bearer token", /\bBearer (?=[\w.~+/-]{0,80}\d)(?=[\w.~+/-]{0,80}[a-z])[\w.~+/-]{24,}/],
];
/** The names under which a value is likely to be a credential. */
export const SECRET_NAME =
  /(password|passwd|secret|(api|access|private|secret)[-_]?keys?|(^|access|auth|api|bearer)[-_]?token)$/i;
/**
 * A value that looks random, and is not a placeholder, a URL, one of our digests or a blockchain address, which is
 * often called a token.
 */
const OPAQUE = /^(?=.*\d)(?=.*[a-z])(?!https?:|sha256:|0x)[^\s<>{}]{12,}$/;
/** A value after a secret's name, in a line of JSON or YAML. */
const NAMED_SECRET =
  /((?:secret|password|passwd|token|api[-_]?keys?)["']?\s*[:=]\s*\[?\s*["']?)(?!sha256:)[^\s"',\]{[]{8,}/gi;
const USER_INFO = /^([^/]*\/\/)?[^/?#]+@/;
const KEY_IN_QUERY = /[?&]((api[-_]?)?key|(access[-_]|auth[-_])?token|(client[-_])?secret|password)=[^&]/i;

/**
 * Whether a URL holds a credential. It searches the text, so that a password is found even in a URL that does not
 * parse.
 */
export function hasCredential(url: string): boolean {
  return USER_INFO.test(url) || KEY_IN_QUERY.test(url);
}

/** What kind of secret a text holds, and the part of it that must not be shown. */
export function secretIn(text: string): { name: string; match: string } | undefined {
  if (text.length < 20) return undefined;
  for (const [name, shape] of SHAPES) {
    const match = shape.exec(text)?.[0];
    if (match) return { name, match };
  }
  return undefined;
}

export function eachSecret(value: unknown, visit: (path: Path, name: string) => void): void {
  eachString(value, (text, path) => {
    const key = path.findLast((step) => typeof step === "string") ?? "";
    const isNamed =
      (SECRET_NAME.test(key) && OPAQUE.test(text)) || (key === "d" && /^[\w-]{43,}$/.test(text));
    const name = secretIn(text)?.name ?? (isNamed ? "a password or key" : undefined);
    if (name) visit(path, name);
  });
}

/** Puts a star in place of each character of whatever looks like a secret. */
export function maskByShape(line: string): string {
  const stars = (secret: string): string => "*".repeat(secret.length);
  let masked = line
    .replace(NAMED_SECRET, (whole, name: string) => name.padEnd(whole.length, "*"))
    .replace(/(?<=:\/\/)[^\s/"']+(?=@)/g, stars);
  for (let found = secretIn(masked); found; found = secretIn(masked))
    masked = masked.replace(found.match, stars);
  return masked;
}
