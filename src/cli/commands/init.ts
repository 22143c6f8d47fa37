import { existsSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { isError } from "../../base/findings.ts";
import { READING } from "../../base/reading-rules.ts";
import type { Card } from "../../card/types.ts";
import { isLoopback, isPrivateHost, isWorkersDev, parseUrl, withoutSlash } from "../../card/urls.ts";
import { agentUrl } from "../../client/agent-url.ts";
import { agentNameSchema } from "../../tenants/schema.ts";
import { DEFAULT_AGENT } from "../../tenants/site.ts";
import { addAgent, cardAt } from "../add-agent.ts";
import { embedding } from "../embed.ts";
import { Failure } from "../exit.ts";
import { cardSource, loadCard } from "../files/card-file.ts";
import { findConfig } from "../files/config-file.ts";
import { inKeysFolder } from "../files/keys-folder.ts";
import { isUrl } from "../files/read-bytes.ts";
import { findWranglerFile } from "../files/wrangler-file.ts";
import { jsonText, replace, writeNew } from "../files/write.ts";
import { conclude, showFindings } from "../findings.ts";
import { askUntil, isInteractive } from "../prompt.ts";
import { privateOrigins } from "../public-urls.ts";
import {
  type Answers,
  aboutCalls,
  agentEntry,
  cardFileOf,
  configFile,
  defaultUpstream,
  GITIGNORE,
  isCheckable,
  wranglerFile,
} from "../templates.ts";
import { type Common, present, print, say, sayWarning } from "../terminal.ts";
import { CONFIG_MODULE, workerEntry } from "../wrangler-settings.ts";

interface Options extends Common {
  agent?: string;
  private?: boolean;
  card?: string;
  url?: string;
  upstream?: string;
  customDomain?: boolean;
}

export async function init(dir: string, options: Options): Promise<void> {
  const { agent: name } = options;
  checkName(options);
  const asks = isInteractive() && !options.json;
  const obtain = async <T>(
    flag: string | undefined,
    question: string,
    byDefault: string,
    read: (text: string) => T | Promise<T>,
  ): Promise<T> =>
    flag === undefined && asks ? askUntil(question, byDefault, read) : read(flag ?? byDefault);

  const { from, source } = await obtain(
    options.card,
    "Your card, as a file or a live agent's URL (empty for a starter):",
    "",
    async (text) => ({ from: text, source: text && (await cardSource(text)) }),
  );
  const { card, findings: all = [] } = source ? await loadCard(source, { rules: "structural" }) : {};
  const findings = all.filter(({ rule }) => options.json || rule !== READING.converted.id);
  if (source && !card) return conclude(findings.filter(isError), options);
  const given = {
    card,
    private: options.private ?? false,
    from: isUrl(from) ? agentUrl(from).base : undefined,
  };

  const existing = name && findConfig({}, dir);
  if (existing) {
    const ownUrl = options.url && withoutSlash(readUrl(options.url));
    if (!options.json) showFindings(findings);
    return addAgent(
      existing,
      name,
      ownUrl,
      { ...given, upstream: options.upstream && readUpstream(options.upstream) },
      options,
    );
  }

  const url = await obtain(
    options.url,
    `The ${name ? "site" : "agent"}'s public address:`,
    guessUrl(from, card),
    readUrl,
  );
  const agentAt = name ? `${withoutSlash(url)}/${name}` : withoutSlash(url);
  const ownWorker = findWranglerFile(dir);
  const usual = ownWorker
    ? "self"
    : (defaultUpstream(
        new URL(agentAt),
        cardAt(agentAt, name, { ...given, upstream: undefined }),
        options.customDomain,
      ) ?? "none");
  const chosen = await obtain(
    options.upstream ?? (options.url || ownWorker ? usual : undefined),
    "Where to forward calls: route for the host's own server, another origin, or none to run beside the agent:",
    usual,
    readUpstream,
  );
  const upstream = chosen === "none" ? undefined : chosen;
  const answers: Answers = {
    url,
    name,
    upstream,
    private: given.private,
    customDomain: options.customDomain ?? false,
    card: cardAt(agentAt, name, { ...given, upstream }),
  };
  checkHost(answers, !card);
  const usesOwnFile = !name && from !== "" && resolve(from) === resolve(dir, cardFileOf(name));
  const files = writeProject(dir, answers, usesOwnFile, ownWorker);
  present(options, { files, url: url.href, findings }, () => {
    if (!usesOwnFile) showFindings(findings);
    for (const file of files) print(["dim", "wrote "], file);
    say();
    if (card && !usesOwnFile) say(`From now on, edit ${cardFileOf(name)}: it is your card in A2A v1.0 form.`);
    if (!isInstalledFor(resolve(dir))) say(`Install cardseal and wrangler in ${dir} before you go on.`);
    if (!files.includes(join(dir, ".gitignore")))
      say("Add .cardseal/ and .wrangler/ to your .gitignore. keys/ has one of its own.");
    if (ownWorker)
      say(
        `Your Worker now runs inside cardseal. If ${ownWorker} has environments, give each the new bindings too.`,
      );
    say(
      `The card will be published under ${agentAt}/. To change that, edit url in cardseal.yaml, and any routes in ${ownWorker ?? "wrangler.toml"}.`,
    );
    const [unreachable] = privateOrigins(usesOwnFile && card ? card : answers.card);
    if (unreachable)
      sayWarning(
        `${cardFileOf(name)} still names ${unreachable}, which customers cannot reach. Put the public address there. If the agent's server has other paths than the public ones, set upstream to { origin, path } in cardseal.yaml.`,
      );
    const localAgent = upstream && given.from && isLoopback(given.from) && given.from.origin;
    const advice = aboutCalls(agentEntry(name, answers, isCheckable(answers.card)), answers.card);
    if (advice) say(advice);
    say(
      "Next: ",
      [
        "cyan",
        `${dir === "." ? "" : `cd ${dir} && `}npx cardseal dev${localAgent ? ` --upstream ${localAgent}` : ""}`,
      ],
      " runs it here, and ",
      ["cyan", "npx cardseal secrets"],
      " prepares the first deploy.",
    );
  });
}

function checkName({ agent: name, private: isPrivate }: Options): void {
  if (name === DEFAULT_AGENT)
    throw new Failure(
      "usage",
      "--agent takes another name: default stands for the agent of a top-level card.",
    );
  const form = name === undefined ? undefined : agentNameSchema.safeParse(name).error?.issues[0]?.message;
  if (form) throw new Failure("usage", `--agent takes ${form}.`);
  if (isPrivate && !name) throw new Failure("usage", "--private needs --agent NAME.");
}

function checkHost({ url, upstream, customDomain, card }: Answers, isStarter: boolean): void {
  if (customDomain && (url.pathname !== "/" || upstream === "route"))
    throw new Failure(
      "usage",
      "A custom domain takes a whole host and has no origin behind it. Give --url no path, and --upstream an origin.",
    );
  const isAgentsOwnHost =
    !isStarter && card.supportedInterfaces.some((entry) => parseUrl(entry.url)?.host === url.host);
  if (isAgentsOwnHost && !upstream && (customDomain || isWorkersDev(url)))
    throw new Failure(
      "usage",
      `Customers would call the agent at ${url.host}, but a deploy would replace whatever runs there. Give the card another host with --url, or run the agent on another host and name that with --upstream.`,
    );
}

/**
 * Writes all of the project's files or none, and returns their names. `ownWorker` is the wrangler config of a Worker
 * that the folder already has.
 */
function writeProject(
  dir: string,
  answers: Answers,
  usesOwnFile: boolean,
  ownWorker: string | undefined,
): string[] {
  const schemaFile = fileURLToPath(import.meta.resolve("cardseal/cardseal.schema.json"));
  const own = {
    "cardseal.yaml": configFile(answers, relative(dir, schemaFile).replaceAll("\\", "/")),
    ...(!usesOwnFile && { [cardFileOf(answers.name)]: jsonText(answers.card) }),
  };
  const refuseTaken = (names: string[]): void => {
    const taken = names.filter((name) => existsSync(join(dir, name)));
    if (taken.length === 0) return;
    const message = `init overwrites nothing, and ${dir} already has ${taken.join(", ")}. To change a project, edit its cardseal.yaml. To start another, give it a folder of its own: cardseal init card. To add an agent to a cardseal project, pass --agent NAME.`;
    throw new Failure("bad", message, "file_exists");
  };
  refuseTaken([...Object.keys(own), "cardseal.yml", "cardseal.json"]);
  if ((answers.upstream === "self") !== (ownWorker !== undefined))
    throw new Failure(
      "usage",
      "--upstream self is for a folder that has a Worker already, and such a folder takes no other. Give cardseal a folder of its own: cardseal init card.",
    );
  const embedded = ownWorker === undefined ? undefined : embedding(ownWorker);
  const worker = embedded?.entry ?? {
    "worker.js": workerEntry("cardseal", CONFIG_MODULE),
    "wrangler.toml": wranglerFile(answers),
  };
  refuseTaken(Object.keys(worker));

  const files = {
    ...own,
    ...worker,
    ...(!existsSync(join(dir, ".gitignore")) && { ".gitignore": GITIGNORE }),
  };
  for (const [name, text] of Object.entries(files)) writeNew(join(dir, name), text);
  if (ownWorker && embedded) replace(ownWorker, embedded.wrangler);
  return [
    ...Object.keys(files).map((name) => join(dir, name)),
    ...(ownWorker ? [ownWorker] : []),
    inKeysFolder(dir, ".gitignore"),
  ];
}

function guessUrl(from: string, card: Card | undefined): string {
  const candidates = [
    isUrl(from) ? agentUrl(from).base.href : "",
    ...(card?.supportedInterfaces.map(({ url }) => parseUrl(url)?.origin ?? "") ?? []),
  ];
  const isPublic = (text: string): boolean => text.startsWith("https:") && !isPrivateHost(new URL(text));
  return candidates.find(isPublic) ?? "https://agent.example.com";
}

function readUrl(text: string): URL {
  const url = parseUrl(text);
  if (url?.protocol !== "https:" || /[?#@*]/.test(text))
    throw new Failure(
      "usage",
      "The address must be an https URL with no query, such as https://agent.example.com.",
    );
  return url;
}

function readUpstream(text: string): string {
  if (["route", "none", "self"].includes(text) || /^https:/.test(parseUrl(text)?.href ?? "")) return text;
  if (text === "") return "none";
  throw new Failure(
    "usage",
    "--upstream takes route, none or an https URL. For an agent on this machine, pass it to `cardseal dev` instead.",
  );
}

function isInstalledFor(dir: string): boolean {
  if (existsSync(join(dir, "node_modules", "cardseal"))) return true;
  return dirname(dir) !== dir && isInstalledFor(dirname(dir));
}
