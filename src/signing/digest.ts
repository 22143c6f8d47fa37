import { base64url } from "jose";

const encoder = new TextEncoder();

export type Bytes = Uint8Array<ArrayBuffer>;

export function utf8(text: string): Bytes {
  return encoder.encode(text) as Bytes;
}

async function sha256(data: string | Bytes): Promise<Bytes> {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", typeof data === "string" ? utf8(data) : data));
}

export async function sha256Base64url(data: string | Bytes): Promise<string> {
  return base64url.encode(await sha256(data));
}

/** The form in which API keys and certificates are kept: `sha256:` and 64 hex digits. */
export async function credentialDigest(secret: string | Bytes): Promise<string> {
  return `sha256:${Array.from(await sha256(secret), (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

/** Names a random secret in logs and messages without giving it away. */
export async function fingerprint(secret: string): Promise<string> {
  return (await credentialDigest(secret)).slice(7, 19);
}
