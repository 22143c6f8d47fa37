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

export function toHex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function fromHex(text: string): Bytes {
  return Uint8Array.from(text.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
}

export async function sha256Hex(data: string | Bytes): Promise<string> {
  return toHex(await sha256(data));
}

/** The form in which API keys and certificates are kept: `sha256:` and 64 hex digits. */
export async function credentialDigest(secret: string | Bytes): Promise<string> {
  return `sha256:${await sha256Hex(secret)}`;
}

/** Names a random secret in logs and messages without giving it away. */
export async function fingerprint(secret: string): Promise<string> {
  return (await credentialDigest(secret)).slice(7, 19);
}

export function concat(chunks: readonly Uint8Array[]): Bytes {
  const whole = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}

/** Reads until the stream ends or has given more than `limit` bytes. The rest stays in the stream. */
export async function readUpTo(stream: ReadableStream<Uint8Array> | null, limit: number): Promise<Bytes> {
  const chunks: Uint8Array[] = [];
  const reader = stream?.getReader();
  for (let size = 0; reader && size <= limit; ) {
    const { done, value } = await reader.read();
    if (done) break;
    chunks.push(value);
    size += value.length;
  }
  reader?.releaseLock();
  return concat(chunks);
}
