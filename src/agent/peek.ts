import type { IncomingMessage } from "node:http";
import { setImmediate } from "node:timers/promises";

/** Returns the request's body if it has at most `limit` bytes. Either way, the next reader still gets the whole body. */
export async function peekBody(request: IncomingMessage, limit: number): Promise<Buffer | undefined> {
  const { "content-length": length, "transfer-encoding": encoding } = request.headers;
  const isWorthReading = encoding !== undefined || (Number(length) > 0 && Number(length) <= limit);
  if (!isWorthReading || !request.readable) return undefined;
  // Listening to a body that has ended empty would use up its `end` event, so let the parser catch up first.
  if (encoding !== undefined) await setImmediate();
  if (request.complete && request.readableLength === 0) return undefined;
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const finish = (): void => {
      request.off("readable", read).off("close", finish);
      const body = Buffer.concat(chunks);
      // The bytes go back in the same tick as the last read, which keeps the stream from ending.
      if (size > 0 && request.readable) request.unshift(body);
      resolve(request.complete && size <= limit ? body : undefined);
    };
    const read = (): void => {
      while (request.readableLength > 0) {
        const chunk: Buffer = request.read();
        chunks.push(chunk);
        size += chunk.length;
      }
      if (request.complete || size > limit) finish();
      else request.read(0);
    };
    request.on("readable", read).on("close", finish);
  });
}
