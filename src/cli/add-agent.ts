import { applyEdits, modify } from "jsonc-parser";
import { isMap, isNode, parseDocument, stringify as stringifyYaml } from "yaml";
import { isError } from "../base/findings.ts";
import type { JsonObject } from "../base/json.ts";
import { isObject, quote, sameJson, valueAt } from "../base/json.ts";
import type { Card } from "../card/types.ts";
import { agentsIn, environmentsIn, siteUrlIn } from "../config/environments.ts";
import { Failure } from "./exit.ts";
import { fileNamed } from "./files/config-file.ts";
import { place } from "./files/placed.ts";
import { loadDeployable } from "./files/project.ts";
import { parseSource, readSource } from "./files/read.ts";
import { jsonText, replace, writeNew } from "./files/write.ts";
import { conclude, showFindings } from "./findings.ts";
import { privateOrigins, withPublicUrls } from "./public-urls.ts";
import {
  aboutCalls,
  agentEntry,
  cardFileOf,
  defaultUpstream,
  requiredSchemes,
  starterCard,
  upstreamFor,
} from "./templates.ts";
import type { Common } from "./terminal.ts";
import { present, print, say } from "./terminal.ts";

/** What `init` has learned of an agent. `upstream` may be `none`, and is undefined if nobody has said. `from` is where its card was fetched. */
export interface Found {
  card: Card | undefined;
  upstream: string | undefined;
  private: boolean;
  from: URL | undefined;
}

/** The card to write for an agent at `url`. The addresses that the agent knows itself by become the public ones. */
export function cardAt(url: string, name: string | undefined, { card, upstream, from }: Found): Card {
  if (!card) return starterCard(new URL(url), name);
  if (upstream?.includes("/")) return withPublicUrls(card, url, upstreamFor(name, upstream), from);
  // A route leads to one server, so the interfaces of two local servers cannot both move there.
  return privateOrigins(card).length === 1 ? withPublicUrls(card, url, "route", undefined) : card;
}

/**
 * Adds one agent to a project, and leaves the rest of the config as it is written. `ownUrl` is set for an agent that
 * is not at `/NAME`.
 */
export async function addAgent(
  configFile: string,
  name: string,
  ownUrl: string | undefined,
  found: Found,
  options: Common,
): Promise<void> {
  const source = await readSource(configFile);
  const config = source.value;
  if (!isObject(config)) return conclude(place(source, []), options, { heading: "Nothing was written" });
  const site = siteUrlIn(config);
  if (site === undefined) throw new Failure("bad", `${configFile} has no url. Add it first.`, "config");
  if (valueAt(config, ["agents", name]) !== undefined)
    throw new Failure(
      "bad",
      `${configFile} has an agent ${quote(name)} already. Choose another name.`,
      "agent_exists",
    );

  const url = ownUrl ?? `${site}/${name}`;
  const rival = agentsIn(config).find((agent) => agent.url === url);
  if (rival)
    throw new Failure(
      "bad",
      `The agent ${quote(rival.name)} is at ${url} already. Pass another --url.`,
      "agent_exists",
    );
  const upstream = found.upstream ?? defaultUpstream(new URL(url), cardAt(url, name, found));
  const settled = { ...found, upstream: upstream === "none" ? undefined : upstream };
  const card = cardAt(url, name, settled);
  const required = requiredSchemes(card);
  const entry = agentEntry(
    name,
    settled,
    required.length > 0 && required.every((scheme) => valueAt(config, ["auth", scheme])),
    ownUrl,
  );
  const text = (/\.json$/i.test(configFile) ? withAgentInJson : withAgentInYaml)(source.text, name, entry);
  const expected = { ...config, agents: { ...(config.agents as JsonObject), [name]: entry } };
  if (!sameJson((await parseSource(configFile, Buffer.from(text))).value, expected)) {
    const message = `Nothing was written, because ${configFile} cannot be edited safely. Add this under agents yourself: ${name}: ${JSON.stringify(entry)}`;
    throw new Failure("bad", message, "config");
  }
  const cardFile = fileNamed(cardFileOf(name), configFile);
  writeNew(cardFile, jsonText(card));
  replace(configFile, text);

  const { findings } = await loadDeployable(await readSource(configFile), {});
  const toMend = findings.filter(isError);
  present(options, { files: [cardFile, configFile], url, findings: toMend }, () => {
    for (const file of [cardFile, configFile]) print(["dim", "wrote "], file);
    say(
      `The agent ${name} will be published under ${url}/.${toMend.length > 0 ? " Mend this before you deploy:" : ""}`,
    );
    showFindings(toMend);
    const advice = aboutCalls(entry, card);
    if (advice) say(advice);
    for (const env of environmentsIn(config))
      say(`\`cardseal check --env ${env}\` says what that environment needs for it.`);
  });
}

function withAgentInJson(text: string, name: string, entry: JsonObject): string {
  return applyEdits(
    text,
    modify(text, ["agents", name], entry, { formattingOptions: { insertSpaces: true, tabSize: 2 } }),
  );
}

/** The text is spliced, because printing the document again would change the user's layout. */
function withAgentInYaml(text: string, name: string, entry: JsonObject): string {
  const eol = text.includes("\r\n") ? "\r\n" : "\n";
  const block = (value: object, indent: string): string =>
    stringifyYaml(value).replace(/(.*)\n/g, `${indent}$1${eol}`);
  const agents = parseDocument(text).get("agents", true);
  const [start = 0, end = text.length] = (isNode(agents) && agents.range) || [];
  if (isMap(agents) && agents.flow)
    return `${text.slice(0, start + 1)} ${JSON.stringify(name)}: ${JSON.stringify(entry)},${text.slice(start + 1)}`;
  const lineEnd = text.indexOf("\n", end - 1) + 1 || text.length;
  const head = text.slice(0, lineEnd).replace(/([^\n])$/, `$1${eol}`);
  const tail = text.slice(lineEnd);
  if (agents === undefined) return head + eol + block({ agents: { [name]: entry } }, "");
  const indent = isMap(agents) ? text.slice(text.lastIndexOf("\n", start) + 1, start) : "  ";
  return head + block({ [name]: entry }, indent) + tail;
}
