import { type Bytes, concat, utf8 } from "../../base/bytes.ts";
import type { Json } from "../../base/json.ts";

const HEAD = '{"jsonrpc":"2.0","result":';
/** Spare room at the end of the buffer, enough for the member `id` with a UUID. */
const SPARE = 64;
const encoder = new TextEncoder();

/**
 * A signed card's bytes, kept inside a JSON-RPC answer that lacks only its id. The buffer can be reused, because a
 * `Response` copies the bytes that it is given.
 */
export class CardBody {
  readonly #bytes: Bytes;

  constructor(card: string) {
    this.#bytes = utf8(HEAD + card + " ".repeat(SPARE));
  }

  get size(): number {
    return this.#bytes.length;
  }

  bare(): Bytes {
    return this.#bytes.subarray(HEAD.length, -SPARE);
  }

  inRpcAnswer(id: Json): Bytes {
    const tail = `,"id":${JSON.stringify(id)}}`;
    const end = this.size - SPARE;
    const { read, written } = encoder.encodeInto(tail, this.#bytes.subarray(end));
    return read === tail.length
      ? this.#bytes.subarray(0, end + written)
      : concat([this.#bytes.subarray(0, end), utf8(tail)]);
  }
}
