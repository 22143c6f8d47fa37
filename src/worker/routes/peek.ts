import { readUpTo } from "../../base/bytes.ts";
import type { Json } from "../../base/json.ts";
import { isObject, type JsonObject } from "../../base/json.ts";
import { KiB, LIMITS } from "../../base/limits.ts";
import { parseCardCall } from "../../card/calls.ts";
import type { Visit } from "../visit.ts";
import type { CardCall, RpcCall } from "./extended.ts";
import type { Upload } from "./forward.ts";

/** Up to this size, a buffer is quicker to send than a stream, and costs little to hold. */
const SMALL = 4 * KiB;
const decoder = new TextDecoder();

/**
 * Reads a small body, and returns the card call if it is one. Any other body goes on to the agent, a large one as a
 * stream.
 */
export async function peek(
  request: Request,
  visit: Visit,
): Promise<Required<Pick<CardCall, "generation" | "rpc">> | Upload> {
  const length = request.headers.get("content-length");
  if (Number(length) > LIMITS.rpcBodyBytes) return { body: request.body };
  const start = length === null ? await readUpTo(request.body, LIMITS.rpcBodyBytes) : await request.bytes();
  visit.bytesHeld += start.length;
  if (start.length <= LIMITS.rpcBodyBytes) {
    const call = parseCardCall(decoder.decode(start));
    if (call) return { generation: call.generation, rpc: essentialsOf(call.rpc) };
    // The runtime keeps a buffer until the agent has answered, but lets go of a stream once it is sent.
    return { body: start.length > SMALL ? new Response(start).body : start, isRead: true };
  }
  const rest = (request.body as ReadableStream).getReader();
  // When a stream of ours fails, the runtime ends the upload as if it were whole. An abort cuts it off.
  const upload = new AbortController();
  const body = new ReadableStream({
    start: (controller) => controller.enqueue(start),
    async pull(controller) {
      const { done, value } = await rest.read().catch((error: unknown) => {
        upload.abort(error);
        throw error;
      });
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: (reason) => rest.cancel(reason),
  });
  return { body, signal: upload.signal };
}

/** A parsed body can take many times the memory of its text, so none of it is held while the caller waits. */
function essentialsOf({ jsonrpc, id: given = null, params = null }: JsonObject): RpcCall {
  const id = typeof given === "string" || typeof given === "number" ? given : null;
  if (jsonrpc !== "2.0" || id !== given) return { id, fault: "INVALID_REQUEST" };
  const tenant = isObject(params) ? (params.tenant ?? "") : params === null ? "" : undefined;
  return typeof tenant === "string" ? { id, tenant } : { id, fault: "INVALID_PARAMS" };
}

/** The id of a JSON-RPC request that is being refused. A body that was too large to read has none. */
export async function idOf({ body, isRead }: Upload): Promise<RpcCall["id"]> {
  const request = isRead ? await new Response(body).json<Json>().catch(() => null) : null;
  return isObject(request) ? essentialsOf(request).id : null;
}
