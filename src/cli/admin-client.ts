import { dirname } from "node:path";
import { setImmediate } from "node:timers/promises";
import { OPERATIONS, type OperationName } from "../api/operations.ts";
import type { ProblemBody } from "../api/problem.ts";
import type { Result } from "../api/results.ts";
import { asText, isObject, type JsonObject, valueAt } from "../base/json.ts";
import { MiB } from "../base/limits.ts";
import { SECOND } from "../base/time.ts";
import { DEFAULT_PATHS, isLoopback } from "../card/urls.ts";
import { agentUrl, below } from "../client/agent-url.ts";
import { download } from "../client/http.ts";
import { decodeObject } from "../client/parse.ts";
import { inEnvironment } from "../config/environments.ts";
import { ADMIN_TOKEN } from "../keys/secrets.ts";
import { Failure } from "./exit.ts";
import { findConfig, requireEnvironment } from "./files/config-file.ts";
import { readDevSecrets } from "./files/keys-folder.ts";
import { place } from "./files/placed.ts";
import { readSource } from "./files/read.ts";
import { type Common, counted, sayWarning, showStatus } from "./terminal.ts";

export interface AdminOptions extends Common {
  url?: string;
  yes?: boolean;
}

type Params = Record<string, string | number | boolean | undefined>;

/** A problem that the admin API answered with. */
export class Refused extends Failure {
  constructor(readonly problem: ProblemBody) {
    const isOutage = problem.status >= 500 && !["master_key", "admin_token"].includes(problem.code);
    super(isOutage ? "inconclusive" : "bad", problem.detail, problem.code);
  }
}

/** Reads the config without checking it, because a fault in the card must not stand in the way of a revocation. */
export async function peekConfig(
  options: Common,
): Promise<{ dir: string; file: string | undefined; settings: JsonObject; fault: string | undefined }> {
  const file = findConfig(options);
  const source = file === undefined ? undefined : await readSource(file);
  const [first] = source && source.value === undefined ? place(source, []) : [];
  const fault = first && `${first.file}:${first.line} cannot be read. ${first.message} ${first.fix}`;
  const written = isObject(source?.value) ? source.value : {};
  if (!fault) requireEnvironment(written, options.env);
  return { dir: dirname(file ?? "."), file, settings: inEnvironment(written, options.env), fault };
}

/** Fails if the Worker's answer lacks a field that the command needs, which means that the Worker is older. */
export function requireField(value: unknown): void {
  if (value === undefined)
    throw new Failure(
      "bad",
      "The Worker runs an older cardseal than this command. Deploy first.",
      "older_worker",
    );
}

export class AdminClient {
  readonly #token: string;

  private constructor(
    readonly base: URL,
    /** The project's folder, where keys/ is. */
    readonly dir: string,
    private readonly prefix: string,
    token: string,
  ) {
    this.#token = token;
  }

  static async connect(options: AdminOptions): Promise<AdminClient> {
    const { dir, settings, fault } = await peekConfig(options);
    if (fault && options.url === undefined)
      throw new Failure("bad", `${fault} To go on without the config, pass --url.`, "config");
    if (fault) sayWarning(`${fault} The default settings are assumed.`);
    const url = options.url ?? settings.url;
    if (typeof url !== "string")
      throw new Failure(
        "usage",
        "Say which Worker: pass --url, or run this beside a cardseal.yaml that has a url.",
      );
    const { base } = agentUrl(url);
    const prefix = asText(valueAt(settings, ["paths", "admin"])) || DEFAULT_PATHS.admin;
    const token =
      process.env[ADMIN_TOKEN]?.split(",")[0]?.trim() ||
      (isLoopback(base) ? readDevSecrets(dir)[ADMIN_TOKEN] : undefined);
    if (!token || !/^[!-~]+$/.test(token)) {
      throw new Failure(
        "usage",
        `Set ${ADMIN_TOKEN} to the admin token of ${base.href}. For \`cardseal dev\`, pass --url http://127.0.0.1:8787 instead.`,
      );
    }
    return new AdminClient(base, dir, prefix, token);
  }

  async call<Name extends OperationName>(
    name: Name,
    params: Params = {},
    body?: unknown,
  ): Promise<Result<Name>> {
    const { method, path } = OPERATIONS[name];
    const filled = path.replace(/:(\w+)/g, (_, key: string) => encodeURIComponent(String(params[key])));
    const url = below(this.base, this.prefix + filled);
    for (const [key, value] of Object.entries(params)) {
      if (value !== undefined && !path.includes(`:${key}`)) url.searchParams.set(key, String(value));
    }
    const headers = { authorization: `Bearer ${this.#token}`, "content-type": "application/json" };
    const init = { method, headers, body: body instanceof Buffer ? body : (JSON.stringify(body) ?? null) };
    // After long work without a pause, two turns of the event loop let fetch notice a connection that has been closed.
    await setImmediate().then(() => setImmediate());
    const answer = await download(url, {
      limit: 16 * MiB,
      timeout: 30 * SECOND,
      init,
      mayFollow: () => false,
    });
    const type = answer.headers.get("content-type") ?? "";
    const isOurs = answer.headers.get("cache-control")?.includes("no-transform") && type.includes("json");
    if (!isOurs) {
      throw new Failure(
        "inconclusive",
        `${url.origin}${url.pathname} answered ${answer.status}, and not as cardseal's admin API. Check --url, paths.admin and the Worker's routes.`,
      );
    }
    const value: unknown = decodeObject(answer.bytes, `The answer of ${url.origin}`);
    if (answer.status === 200) return value as Result<Name>;
    const problem = value as ProblemBody;
    if (problem.code === "unauthorized") {
      const hint = isLoopback(this.base)
        ? ` For \`cardseal dev\`, unset it, and the one in keys/ is used.`
        : "";
      throw new Failure(
        "bad",
        `${this.base.href} refused the admin token. Check ${ADMIN_TOKEN}.${hint}`,
        "unauthorized",
      );
    }
    throw new Refused(problem);
  }

  /** Fetches every page of a list, in turn, and shows the progress on a terminal. */
  async *pages<Name extends OperationName>(
    name: Name,
    params: Params = {},
    body?: unknown,
  ): AsyncGenerator<Result<Name>> {
    try {
      for (let count = 1, cursor: string | null | undefined; cursor !== null; count++) {
        const page = await this.call(name, { ...params, cursor }, body);
        yield page;
        cursor = (page as { next?: string | null }).next ?? null;
        showStatus(`Working: ${counted(count, "page")} done`);
      }
    } finally {
      showStatus("");
    }
  }
}
