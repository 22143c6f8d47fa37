import { type IRequestStrict, IttyRouter, type IttyRouterType } from "itty-router";
import { type AdminRequest, OPERATIONS, type Operation, type OperationName } from "../../api/operations.ts";
import { forbidden, invalid, Problem, type ProblemBody } from "../../api/problem.ts";
import { readUpTo } from "../../base/bytes.ts";
import { Report } from "../../base/findings.ts";
import { formatBytes, LIMITS } from "../../base/limits.ts";
import { parseWith } from "../../base/parse.ts";
import { covers } from "../../base/roles.ts";
import { findAmbiguities } from "../../base/strict-json.ts";
import { SECOND } from "../../base/time.ts";
import type { Config } from "../../config/config.ts";
import type { StoreApi } from "../../store/card-store.ts";
import { within } from "../../store/deadline.ts";
import { messageOf, warn } from "../../store/log.ts";
import { type Operator, Operators } from "../auth/operators.ts";
import type { Replica } from "../memory/replica.ts";
import type { Visit } from "../visit.ts";
import { decodeSegment } from "./card-paths.ts";
import { NO_STORE, problemResponse } from "./responses.ts";

const DEADLINE = 25 * SECOND;
/** Compression would weaken an ETag that If-Match is to carry back. */
const HEADERS = { "cache-control": `${NO_STORE}, no-transform` };

interface Match {
  name: OperationName;
  params: Record<string, unknown>;
}

/** The admin API: authenticate, route, parse, and hand over to the object. */
export class AdminRoutes {
  readonly #router: IttyRouterType<IRequestStrict, [], Match | undefined> = IttyRouter();
  readonly #operators: Operators;

  constructor(
    private readonly config: Config,
    private readonly replica: Replica,
  ) {
    this.#operators = new Operators(config.admins, replica);
    for (const [name, { method, path }] of Object.entries<Operation>(OPERATIONS)) {
      this.#router[method.toLowerCase() as Lowercase<typeof method>](path, ({ params, query }) => {
        const decoded = Object.entries(params).map(([key, value]) => [key, decodeSegment(value)]);
        return { name, params: { ...query, ...Object.fromEntries(decoded) } };
      });
    }
  }

  /** `target` is the path below the admin prefix, with its query. */
  async handle(request: Request, target: string, visit: Visit): Promise<Response> {
    try {
      const method = request.method === "HEAD" ? "GET" : request.method;
      if (method === "GET" && /^\/health(\?|$)/.test(target)) return await this.#health(visit);
      const operator = await this.#operators.authenticate(request, visit);
      const match = await this.#router.fetch({ method, url: `http://admin${target}` });
      if (!match) throw new Problem(404, "not_found", `The admin API has no ${method} at this path.`);
      authorize(match, operator);
      const asked = {
        ...(await parse(match, request)),
        ifMatch: request.headers.get("if-match"),
        ...operator,
        configId: this.config.id,
      };
      const answer = await this.#ask(
        visit,
        match.name,
        asked,
        method !== "GET" && match.params.dryRun !== "true",
      );
      if ("problem" in answer) return refuse(answer.problem, request);
      return new Response(answer.json, {
        headers: {
          ...HEADERS,
          "content-type": "application/json",
          ...(answer.etag && { etag: answer.etag }),
        },
      });
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      return refuse(error.body, request);
    }
  }

  /** Whether this isolate can serve public and extended cards. It needs no token, so it gives no detail. */
  async #health(visit: Visit): Promise<Response> {
    const isReached = await this.replica.confirm(visit).then(
      () => !this.replica.isUnreachable,
      () => false,
    );
    const isWell = isReached && Date.now() < (this.replica.signing?.period.expiresAt ?? 0);
    return new Response(null, { status: isWell ? 200 : 503, headers: HEADERS });
  }

  async #ask(
    visit: Visit,
    name: OperationName,
    request: AdminRequest,
    writes: boolean,
  ): ReturnType<StoreApi["admin"]> {
    const answer = await within(DEADLINE, visit.store().admin(name, request)).catch((error: unknown) => {
      const doubt = writes ? " The change may or may not have been made: look before you repeat it." : "";
      return {
        problem: new Problem(
          503,
          "store_unreachable",
          `The Durable Object failed: ${messageOf(error)}.${doubt}`,
          { retryAfter: 5 },
        ).body,
      };
    });
    if (writes && !("problem" in answer && answer.problem.status < 500))
      await this.replica.followWrite(visit);
    return answer;
  }
}

function refuse(problem: ProblemBody, request: Request): Response {
  const { status, detail } = problem;
  if (status === 401 || status === 403 || status === 503)
    warn("admin.refused", { status, reason: detail, address: request.headers.get("cf-connecting-ip") });
  return problemResponse(problem, {
    ...HEADERS,
    ...(status === 401 && { "www-authenticate": 'Bearer realm="cardseal admin"' }),
  });
}

function authorize({ name, params }: Match, { role }: Operator): void {
  const { role: usual, dryRunRole = usual }: Operation = OPERATIONS[name];
  const needed = params.dryRun === "true" ? dryRunRole : usual;
  if (!covers(role, needed)) throw forbidden(role, needed, "This");
}

async function parse(match: Match, request: Request): Promise<Pick<AdminRequest, "params" | "body">> {
  const operation: Operation = OPERATIONS[match.name];
  const report = new Report();
  const params = parseWith(operation.params, match.params, [], report);
  const body = operation.body && parseWith(operation.body, await readJson(request), [], report);
  if (report.findings.length > 0) throw invalid(report.findings);
  return { params, body } as Pick<AdminRequest, "params" | "body">;
}

async function readJson(request: Request): Promise<unknown> {
  const limit = LIMITS.adminRequestBytes;
  const bytes =
    Number(request.headers.get("content-length")) > limit ? undefined : await readUpTo(request.body, limit);
  if (!bytes || bytes.length > limit)
    throw new Problem(413, "limit", `An admin request may have at most ${formatBytes(limit)}.`);
  let text: string;
  let value: unknown;
  try {
    text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false }).decode(bytes);
    if (text === "") return undefined;
    value = JSON.parse(text);
  } catch {
    // The parser's own message would repeat a piece of the body.
    throw new Problem(400, "bad_json", "The body is not UTF-8 JSON.");
  }
  // A card lies deepest in a batch, six levels down: put, its entry, tenant, agents, a name, card.
  const [fault] = findAmbiguities(text, LIMITS.cardDepth, 6);
  if (fault) throw new Problem(400, "bad_json", `At character ${fault.offset}: ${fault.message}`);
  return value;
}
