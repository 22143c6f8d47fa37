import {
  base64url,
  CompactEncrypt,
  calculateJwkThumbprint,
  compactDecrypt,
  decodeProtectedHeader,
  exportJWK,
  generateKeyPair,
  importJWK,
} from "jose";
import { fingerprint, utf8 } from "../base/bytes.ts";
import type { Algorithm, KeyMaterial } from "./ring.ts";

/** Sealed data cannot be opened with any master key at hand, or has been altered. */
export class SealError extends Error {}

export interface Signer {
  kid: string;
  alg: Algorithm;
  privateKey: CryptoKey;
}

interface MasterKey {
  id: string;
  bytes: Uint8Array;
}

/** Encrypts under the newest master key and decrypts under any. Private keys never leave it in the clear. */
export class Vault {
  private constructor(private readonly masterKeys: readonly MasterKey[]) {}

  static async open(masterKeys: readonly [string, ...string[]]): Promise<Vault> {
    const bare = masterKeys.map((text) => text.replace(/=$/, ""));
    return new Vault(
      await Promise.all(
        bare.map(async (text) => ({ id: await fingerprint(text), bytes: base64url.decode(text) })),
      ),
    );
  }

  /** The fingerprints of the master keys, newest first. */
  get ids(): string[] {
    return this.masterKeys.map(({ id }) => id);
  }

  /** `purpose` is authenticated with the text, so one sealed thing cannot stand in for another. */
  seal(text: string, purpose: string, { id, bytes } = this.masterKeys[0] as MasterKey): Promise<string> {
    const header = { alg: "dir", enc: "A256GCM", kid: id, cty: purpose };
    return new CompactEncrypt(utf8(text)).setProtectedHeader(header).encrypt(bytes);
  }

  async unseal(sealed: string, purpose: string): Promise<string> {
    try {
      const { kid, cty } = decodeProtectedHeader(sealed);
      const key = this.masterKeys.find(({ id }) => id === kid);
      if (!key)
        throw new SealError(
          `it is encrypted under master key ${kid}, and the Worker has ${this.ids.join(", ")}`,
        );
      if (cty !== purpose) throw new SealError("it was encrypted for another purpose");
      const only = { keyManagementAlgorithms: ["dir"], contentEncryptionAlgorithms: ["A256GCM"] };
      return new TextDecoder().decode((await compactDecrypt(sealed, key.bytes, only)).plaintext);
    } catch (error) {
      throw error instanceof SealError ? error : new SealError("it is damaged or cut short");
    }
  }

  async mint(alg: Algorithm): Promise<KeyMaterial> {
    const pair = await generateKeyPair(alg, { extractable: true });
    const publicJwk = await exportJWK(pair.publicKey);
    const kid = await calculateJwkThumbprint(publicJwk);
    const sealed = await this.seal(JSON.stringify(await exportJWK(pair.privateKey)), `key/${kid}`);
    return { kid, alg, publicJwk: { ...publicJwk, kid, alg, use: "sig" }, sealed };
  }

  async signer({ kid, alg, sealed }: KeyMaterial): Promise<Signer> {
    if (sealed === undefined) throw new Error(`The private key of ${kid} has been destroyed.`);
    const jwk = JSON.parse(await this.unseal(sealed, `key/${kid}`));
    return { kid, alg, privateKey: (await importJWK(jwk, alg, { extractable: false })) as CryptoKey };
  }

  /**
   * Encrypts a key again under the newest of the master keys `among`. It returns the very same object if nothing needs
   * to change.
   */
  async reseal<K extends KeyMaterial>(key: K, among = this.ids): Promise<K> {
    const target = this.masterKeys.find(({ id }) => among.includes(id));
    if (key.sealed === undefined || !target || decodeProtectedHeader(key.sealed).kid === target.id)
      return key;
    const purpose = `key/${key.kid}`;
    return { ...key, sealed: await this.seal(await this.unseal(key.sealed, purpose), purpose, target) };
  }
}
