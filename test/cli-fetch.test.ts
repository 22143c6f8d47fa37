import { brotliCompressSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { fetch as cliFetch } from "../src/cli/fetch.ts";
import { listen } from "./support/http.ts";

async function outcomeOf(fetch, url, patience = 30_000) {
  const response = await fetch(url, { signal: AbortSignal.timeout(patience) });
  return [response.status, response.headers.get("etag"), await response.text()];
}

test.each([
  ["a plain body", 200, {}, "héllo"],
  ["gzip", 200, { "content-encoding": "gzip" }, gzipSync("héllo")],
  ["GZIP", 200, { "content-encoding": "GZIP" }, gzipSync("héllo")],
  ["an empty body that is marked gzip", 404, { "content-encoding": "gzip" }, ""],
  ["a repeated header", 200, { etag: ['"a"', '"b"'] }, ""],
  ["304", 304, { etag: '"a"' }, ""],
])("commands read %s as Node's fetch does", async (_, status, headers, body) => {
  const { url } = await listen((_, response) => response.writeHead(status, headers).end(body));
  expect(await outcomeOf(cliFetch, url)).toEqual(await outcomeOf(fetch, url));
});

test.each([
  ["no answer", () => {}, /timeout/],
  ["a body that stalls", (response) => response.write("x"), /timeout/],
  [
    "a compressed body that stalls",
    (response) =>
      response.writeHead(200, { "content-encoding": "gzip" }).write(gzipSync("x").subarray(0, 12)),
    /timeout/,
  ],
  ["a body that is cut off", (response) => response.write("x", () => response.destroy()), /aborted/],
  [
    "brotli",
    (response) => response.writeHead(200, { "content-encoding": "br" }).end(brotliCompressSync("x")),
    /compressed with br/,
  ],
  [
    "an upgrade",
    (response) => response.writeHead(101, { connection: "upgrade", upgrade: "x" }).end(),
    /no answer/,
  ],
  ["status 999", (response) => response.writeHead(999).end(), /answered 999/],
])("commands name %s as the cause of a failure", async (_, answer, cause) => {
  const { url } = await listen((_, response) => answer(response));
  const patience = cause.source === "timeout" ? 500 : undefined;
  await expect(outcomeOf(cliFetch, url, patience)).rejects.toThrow(cause);
});
