// The parts of The Update Framework (TUF 1.0) that every role's metadata has.
import { canonicalize } from "@tufjs/canonical-json";
import { base64url, type JWK } from "jose";
import { fromHex, sha256Hex, toHex, utf8 } from "../base/bytes.ts";
import { own } from "../base/json.ts";
import { iso, toTheSecond } from "../base/time.ts";

export interface TufKey {
  keytype: "ed25519";
  scheme: "ed25519";
  keyval: { public: string };
}

export interface Metadata<Signed> {
  signatures: { keyid: string; sig: string }[];
  signed: Signed;
}

/** An Ed25519 key that can sign. */
export interface TufSigner {
  key: TufKey;
  privateKey: CryptoKey;
}

export function tufKeyOf({ x = "" }: JWK): TufKey {
  return { keytype: "ed25519", scheme: "ed25519", keyval: { public: toHex(base64url.decode(x)) } };
}

export function keyIdOf(key: TufKey): Promise<string> {
  return sha256Hex(canonicalize(key));
}

/**
 * The members that the metadata of every role has. The expiry has no fraction of a second, because Python's client
 * refuses one.
 */
export function heading<Type extends string>(
  type: Type,
  version: number,
  expiresAt: number,
): { _type: Type; spec_version: string; version: number; expires: string } {
  return { _type: type, spec_version: "1.0.31", version, expires: toTheSecond(iso(expiresAt)) };
}

export async function signMetadata<Signed extends object>(
  signed: Signed,
  signers: readonly TufSigner[],
): Promise<Metadata<Signed>> {
  const payload = utf8(canonicalize(signed));
  const signatures = signers.map(async ({ key, privateKey }) => ({
    keyid: await keyIdOf(key),
    sig: toHex(new Uint8Array(await crypto.subtle.sign("Ed25519", privateKey, payload))),
  }));
  return { signatures: await Promise.all(signatures), signed };
}

/** Whether any one of `keys`, a map from id to key, has signed the metadata. */
export async function isSignedByOneOf(
  { signatures, signed }: Metadata<object>,
  keys: Record<string, TufKey>,
): Promise<boolean> {
  const payload = utf8(canonicalize(signed));
  for (const { keyid, sig } of signatures) {
    const raw = own(keys, keyid)?.keyval.public;
    const key = raw && (await crypto.subtle.importKey("raw", fromHex(raw), "Ed25519", false, ["verify"]));
    if (key && (await crypto.subtle.verify("Ed25519", key, fromHex(sig), payload))) return true;
  }
  return false;
}
