import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import {
  CompactEncrypt,
  compactDecrypt,
  errors,
  exportJWK,
  generateKeyPair,
  importJWK,
  type JWK,
} from "jose";
import { utf8 } from "../../base/bytes.ts";
import { KiB } from "../../base/limits.ts";
import type { TufSigner } from "../../signing/tuf.ts";
import { tufKeyOf } from "../../signing/tuf.ts";
import { Failure } from "../exit.ts";
import { askSecretly, isInteractive } from "../prompt.ts";
import { inKeysFolder } from "./keys-folder.ts";
import { readBytes } from "./read-bytes.ts";

export const PASSPHRASE = "CARDSEAL_ROOT_PASSPHRASE";
const SHORTEST_PASSPHRASE = 12;
/** An encrypted JWK, as in RFC 7517 7. */
const HEADER = { alg: "PBES2-HS512+A256KW", enc: "A256GCM", cty: "jwk+json" };
const ROUNDS = 600_000;

export interface RootKey extends TufSigner {
  file: string;
  /** Set for a new key: the text to write to its file. */
  text?: string;
}

async function passphraseFor(file: string, isNew: boolean): Promise<Uint8Array> {
  let passphrase = process.env[PASSPHRASE];
  if (!passphrase) {
    if (!isInteractive())
      throw new Failure(
        "usage",
        `Set ${PASSPHRASE} to the passphrase of ${file}, or run this in a terminal.`,
      );
    passphrase = await askSecretly(
      isNew ? `A passphrase for the new key ${file}:` : `The passphrase of ${file}:`,
    );
    if (isNew && passphrase !== (await askSecretly("The same again:")))
      throw new Failure("bad", "The two passphrases differ. Nothing was changed.", "passphrase");
  }
  if (isNew && passphrase.length < SHORTEST_PASSPHRASE)
    throw new Failure(
      "bad",
      `The passphrase must have at least ${SHORTEST_PASSPHRASE} characters. Nothing was changed.`,
      "passphrase",
    );
  // Systems differ in how they encode an accented letter.
  return utf8(passphrase.normalize());
}

async function signerOf(jwk: JWK): Promise<TufSigner> {
  return { key: tufKeyOf(jwk), privateKey: (await importJWK(jwk, "EdDSA")) as CryptoKey };
}

export async function openRootKey(file: string): Promise<RootKey> {
  const text = Buffer.from(await readBytes(file, 16 * KiB))
    .toString()
    .trim();
  if (text.split(".").length !== 5)
    throw new Failure("bad", `${file} is not a root key that \`cardseal trust\` has made.`, "root_key");
  const only = { keyManagementAlgorithms: [HEADER.alg], maxPBES2Count: ROUNDS };
  const { plaintext } = await compactDecrypt(text, await passphraseFor(file, false), only).catch(
    (error: unknown) => {
      const cause =
        error instanceof errors.JWEDecryptionFailed
          ? `the passphrase${process.env[PASSPHRASE] ? ` in ${PASSPHRASE}` : ""} is wrong`
          : "it is damaged";
      throw new Failure("bad", `${file} cannot be opened: ${cause}. Nothing was changed.`, "passphrase");
    },
  );
  return { file, ...(await signerOf(JSON.parse(Buffer.from(plaintext).toString()))) };
}

/**
 * Makes a new root key in memory, and checks that git would not commit `file`. `projectDir` is the folder that has
 * keys/.
 */
export async function makeRootKey(file: string, projectDir: string): Promise<RootKey> {
  if (couldBeCommitted(resolve(file), projectDir))
    throw new Failure(
      "bad",
      `git could pick up ${file}. Keep the root key outside the project, or name it like keys/root.key, which git ignores.`,
      "root_key",
    );
  const passphrase = await passphraseFor(file, true);
  const jwk = await exportJWK((await generateKeyPair("EdDSA", { extractable: true })).privateKey);
  const sealed = new CompactEncrypt(utf8(JSON.stringify(jwk)))
    .setProtectedHeader(HEADER)
    .setKeyManagementParameters({ p2c: ROUNDS });
  return { file, text: `${await sealed.encrypt(passphrase)}\n`, ...(await signerOf(jwk)) };
}

/** Whether git could commit this file. A project that is not in git yet is judged as if it were, because it will be. */
function couldBeCommitted(file: string, projectDir: string): boolean {
  // keys/.gitignore lets such names through, or will once a root is written.
  if (file.endsWith(".root.json")) return true;
  const keysFolder = resolve(dirname(inKeysFolder(projectDir, "any")));
  let cwd = dirname(file);
  while (!existsSync(cwd)) cwd = dirname(cwd);
  const { status } = spawnSync("git", ["check-ignore", "-q", file], { cwd });
  if (status === 0 || status === 1) return status === 1;
  return dirname(file) === keysFolder
    ? /\.(json|fingerprint)$/.test(file)
    : !relative(projectDir, file).startsWith("..");
}
