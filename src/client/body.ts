import type { Bytes } from "../signing/digest.ts";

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
