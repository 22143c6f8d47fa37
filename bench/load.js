// An HTTP/1.1 load generator for loopback that checks every answer, which wrk cannot do at speed.
import { connect } from "node:net";

/** A request's bytes, and what a right answer has: one of `statuses`, and `marker` in its body. */
export function call(path, { headers = {}, body, statuses = [200], marker = "" } = {}) {
  const all = {
    host: "127.0.0.1",
    ...headers,
    ...(body && { "content-type": "application/json", "content-length": body.length }),
  };
  const lines = Object.entries(all)
    .map(([name, value]) => `${name}: ${value}\r\n`)
    .join("");
  return {
    bytes: Buffer.from(`${body ? "POST" : "GET"} ${path} HTTP/1.1\r\n${lines}\r\n${body ?? ""}`),
    statuses,
    marker: Buffer.from(marker),
  };
}

/** Goes round a list, and carries on where it left off. */
export function cycle(calls) {
  let turn = 0;
  return () => calls[turn++ % calls.length];
}

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export async function load(url, next, { seconds, connections = 32 }) {
  const start = performance.now();
  const latencies = [];
  const wrong = {};
  const client = () =>
    new Promise((resolve, reject) => {
      const buffer = Buffer.allocUnsafe(256 * 1024);
      let [size, bodyAt, end, current, sentAt] = [0, 0, 0, undefined, 0];
      const send = () => {
        sentAt = performance.now();
        if (sentAt - start > seconds * 1000) return resolve(void socket.destroy());
        [size, bodyAt, current] = [0, 0, next()];
        socket.write(current.bytes);
      };
      const callback = (count) => {
        size += count;
        if (bodyAt === 0) {
          const gap = buffer.subarray(0, size).indexOf("\r\n\r\n");
          if (gap < 0) return;
          bodyAt = gap + 4;
          end = bodyAt + Number(/content-length: (\d+)/i.exec(buffer.latin1Slice(0, gap))?.[1] ?? 0);
        }
        if (size < end) return;
        const status = Number(buffer.latin1Slice(9, 12));
        const isRight =
          current.statuses.includes(status) &&
          (current.marker.length === 0 || buffer.subarray(bodyAt, end).includes(current.marker));
        if (!isRight) wrong[status] = (wrong[status] ?? 0) + 1;
        latencies.push(performance.now() - sentAt);
        size = 0;
        send();
      };
      const socket = connect(
        {
          host: "127.0.0.1",
          port: new URL(url).port,
          noDelay: true,
          onread: { buffer: () => buffer.subarray(size), callback },
        },
        send,
      );
      socket.setTimeout(30_000, () => socket.destroy(new Error("no answer in 30 s"))).on("error", reject);
    });
  await Promise.all(Array.from({ length: connections }, client));
  const sorted = Float64Array.from(latencies).sort();
  return {
    count: sorted.length,
    rate: (1000 * sorted.length) / (performance.now() - start),
    p99: sorted[Math.floor(sorted.length * 0.99)],
    wrong,
  };
}
