import { MAX_BATCH } from "../../api/operations.ts";
import type { Result } from "../../api/results.ts";
import { asText, isObject, type Json, type JsonObject, sameJson } from "../../base/json.ts";
import { AdminClient, type AdminOptions } from "../admin-client.ts";
import { Failure } from "../exit.ts";
import { present, print, printFact, printJson, printTable, say } from "../terminal.ts";
import { readTime } from "../times.ts";

interface Options extends AdminOptions {
  limit: number;
  tenant?: string;
  agent?: string;
}

async function newest<Name extends "audit" | "history" | "tenantAudit" | "tenantHistory", Item>(
  name: Name,
  options: Options,
  itemsOf: (page: Result<Name>) => Item[],
): Promise<Item[]> {
  const { limit, agent, tenant: id } = options;
  const items: Item[] = [];
  for await (const page of (await AdminClient.connect(options)).pages(name, {
    id,
    agent,
    limit: Math.min(limit + 1, MAX_BATCH),
  })) {
    if (items.push(...itemsOf(page)) > limit) break;
  }
  if (items.length > limit) say(`These are the newest ${limit}. Raise --limit for more.`);
  return items.slice(0, limit);
}

export async function history(options: Options & { at?: string; profile?: string[] }): Promise<void> {
  const { tenant: id, agent, profile } = options;
  const at = options.at === undefined ? undefined : readTime("--at", options.at);
  if (profile && (at === undefined || id === undefined))
    throw new Failure("usage", "--profile needs --tenant and --at.");
  if (at !== undefined) {
    const admin = await AdminClient.connect(options);
    return printJson(
      await (id === undefined
        ? admin.call("cardAt", { agent, at })
        : admin.call("tenantCardAt", { id, agent, at, profiles: profile?.join(",") })),
    );
  }
  if (id !== undefined) return tenantHistory(options);
  const periods = await newest("history", options, (page) => page.history);
  present(options, { history: periods }, () => {
    if (periods.length === 0) say("It has never had a public card. --tenant ID lists a tenant's cards.");
    const rows = periods.map(({ from, until, version, digest, kids }) => [
      from,
      until ?? "now",
      version,
      digest.slice(0, 12),
      kids.map((kid) => kid.slice(0, 12)).join(", "),
    ]);
    printTable(["FROM", "UNTIL", "VERSION", "CARD", "SIGNED BY"], rows);
  });
}

async function tenantHistory(options: Options): Promise<void> {
  const periods = await newest("tenantHistory", options, (page) => page.history);
  present(options, { history: periods }, () => {
    if (periods.length === 0)
      say("The store has no history of that tenant at this agent. --agent NAME chooses another.");
    for (const { from, until, state, profiles, byToken, digest, changes } of periods) {
      print(["bold", `${from} to ${until ?? "now"}: `], digest ? `the card ${digest.slice(0, 12)}` : state);
      printFact("profiles", profiles);
      printFact(
        "by its token",
        byToken.map(({ profile }) => profile),
      );
      for (const change of changes) printFact("changed", change);
    }
  });
}

export async function audit(options: Options): Promise<void> {
  const entries = await newest(
    options.tenant === undefined ? "audit" : "tenantAudit",
    options,
    (page) => page.entries,
  );
  present(options, { entries }, () => {
    const rows = entries.map(({ at, actor, action, detail }) => [
      at,
      actor,
      action,
      describe(detail as JsonObject),
    ]);
    printTable(["AT", "BY", "ACTION", "DETAIL"], rows);
  });
}

/** An entry's detail on one line, with only those fields of a tenant that changed. `--json` has all of it. */
function describe({ before = null, after = null, ...detail }: JsonObject): string {
  const facts = Object.entries(detail).map(([name, value]) => `${name}=${brief(value)}`);
  const [was = {}, is = {}] = [before, after].map(
    (side): JsonObject => (isObject(side) ? side : { config: side }),
  );
  const changes = Object.keys({ ...was, ...is })
    .filter((name) => !sameJson(was[name] ?? null, is[name] ?? null))
    .map((name) => `${name}: ${brief(was[name] ?? "none")} -> ${brief(is[name] ?? "none")}`);
  return [...facts, ...changes].join("  ");
}

function brief(value: Json): string {
  if (!Array.isArray(value)) return isObject(value) ? JSON.stringify(value).slice(0, 200) : String(value);
  const items = value
    .slice(0, 6)
    .map((item) =>
      isObject(item) && item.kid ? `${item.action} ${asText(item.kid).slice(0, 8)}` : brief(item),
    );
  return `[${items.join(", ")}${value.length > 6 ? `, and ${value.length - 6} more` : ""}]`;
}
