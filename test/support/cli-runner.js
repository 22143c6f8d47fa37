// Runs the built command line again and again in one process, which is several times quicker than starting Node each time.
import { globalAgent } from "node:http";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";

let turn = 0;

process.on("message", async ({ bin, args, cwd, env, input }) => {
  const written = { stdout: "", stderr: "" };
  const streams = { stdin: Readable.from([Buffer.from(input)]) };
  for (const name of Object.keys(written)) {
    streams[name] = new Writable({
      write(chunk, _, done) {
        written[name] += chunk;
        done();
      },
    });
  }
  for (const [name, value] of Object.entries(streams))
    Object.defineProperty(process, name, { value, configurable: true });
  process.chdir(cwd);
  Object.assign(process, { env, argv: [process.execPath, bin, ...args], exitCode: 0 });
  // The query makes Node evaluate the entry again. The chunks that it imports stay loaded.
  await import(`${pathToFileURL(bin)}?${turn++}`);
  globalAgent.destroy();
  process.send({ code: process.exitCode, ...written });
});
