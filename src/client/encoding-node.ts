// `#encoding` on Node, where the web's functions for hashing and base64 would take half of the time of a verification.
import { hash } from "node:crypto";

export async function sha256Base64url(bytes: Uint8Array): Promise<string> {
  return hash("sha256", bytes, "base64url");
}

export function toBase64url(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64url");
}
