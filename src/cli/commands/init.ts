import { existsSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { isError } from "../../base/findings.ts";
import type { Card } from "../../card/types.ts";
import { isPrivateHost, isWorkersDev, parseUrl, withoutSlash } from "../../card/urls.ts";
import { agentUrl } from "../../client/agent-url.ts";
import { agentNameSchema } from "../../tenants/schema.ts";
import { DEFAULT_AGENT } from "../../tenants/site.ts";
import { addAgent, cardAt } from "../add-agent.ts";
import { Failure } from "../exit.ts";
import { cardSource, loadCard } from "../files/card-file.ts";
import { findConfig } from "../files/config-file.ts";
import { inKeysFolder } from "../files/keys-folder.ts";
import { isUrl } from "../files/read-bytes.ts";
import { jsonText, writeNew } from "../files/write.ts";
import { conclude, showFindings } from "../findings.ts";
import { askUntil, isInteractive } from "../prompt.ts";
import { type Answers, cardFileOf, configFile, GITIGNORE, starterCard, wranglerFile } from "../templates.ts";
import { type Common, present, print, say } from "../terminal.ts";
import { workerEntry } from "../wrangler-settings.ts";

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
  const nameFault =
    name === DEFAULT_AGENT
      ? "another name: default stands for the agent of a top-level card"
      : name && agentNameSchema.safeParse(name).error?.issues[0]?.message;
  if (nameFault || name === "") throw new Failure("usage", `--agent takes ${nameFault || "a name"}.`);
  if (options.private && !name) throw new Failure("usage", "--private needs --agent NAME.");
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
  const { card: given, findings = [] } = source ? await loadCard(source, { rules: "structural" }) : {};
  if (source && !given) return conclude(findings.filter(isError), options);
  const existing = name === undefined ? undefined : findConfig({}, dir);
  const url = existing
    ? undefined
    : await obtain(
        options.url,
        `The ${name ? "site" : "agent"}'s public address:`,
        guessUrl(from, given),
        readUrl,
      );
  const upstream = await obtain(
    options.upstream ?? (options.url && ""),
    "To run in front of the agent, its origin or `route` (empty to run beside it):",
    "",
    readUpstream,
  );
  const found = {
    card: given,
    upstream: upstream || undefined,
    private: options.private ?? false,
    from: isUrl(from) ? agentUrl(from).base : undefined,
  };
  if (!url) {
    const own = options.url && withoutSlash(readUrl(options.url));
    if (!options.json) showFindings(findings);
    return addAgent(existing as string, name as string, own, found, options);
  }
  const { customDomain = false } = options;
  if (customDomain && (url.pathname !== "/" || upstream === "route"))
    throw new Failure(
      "usage",
      "A custom domain takes a whole host and has no origin behind it. Give --url no path, and --upstream an origin.",
    );
  const isAgentsOwnHost = given?.supportedInterfaces.some((entry) => parseUrl(entry.url)?.host === url.host);
  if (isAgentsOwnHost && !upstream && (customDomain || isWorkersDev(url)))
    throw new Failure(
      "usage",
      `The card says that the agent runs at ${url.host}, and a deploy would replace it there. Give the card another host with --url, or move the agent and name it with --upstream.`,
    );
  const answers: Answers = {
    url,
    name,
    customDomain,
    upstream: found.upstream,
    private: found.private,
    card:
      name === undefined ? (given ?? starterCard(url)) : cardAt(`${withoutSlash(url)}/${name}`, name, found),
    isStarter: !given,
  };

  const schemaFile = fileURLToPath(import.meta.resolve("cardseal/cardseal.schema.json"));
  const schema = relative(dir, schemaFile).replaceAll("\\", "/");
  const cardFile = cardFileOf(name);
  const usesOwnFile = name === undefined && from !== "" && resolve(from) === resolve(dir, cardFile);
  const files: Record<string, string> = {
    "cardseal.yaml": configFile(answers, schema),
    ...(!usesOwnFile && { [cardFile]: jsonText(answers.card) }),
    "worker.js": workerEntry("cardseal", "./.cardseal/config.js"),
    "wrangler.toml": wranglerFile(answers),
  };
  const taken = [...Object.keys(files), "wrangler.json", "wrangler.jsonc"].filter((file) =>
    existsSync(join(dir, file)),
  );
  if (taken.length > 0) {
    throw new Failure(
      "bad",
      `init overwrites nothing, and ${dir} already has ${taken.join(", ")}. Give it a folder of its own: cardseal init card. To add an agent to a cardseal project, pass --agent NAME.`,
      "file_exists",
    );
  }
  const hasIgnore = existsSync(join(dir, ".gitignore"));
  if (!hasIgnore) files[".gitignore"] = GITIGNORE;
  for (const [name, text] of Object.entries(files)) writeNew(join(dir, name), text);

  const written = [...Object.keys(files).map((name) => join(dir, name)), inKeysFolder(dir, ".gitignore")];
  present(options, { files: written, url: url.href, findings }, () => {
    if (!usesOwnFile) showFindings(findings);
    for (const name of written) print(["dim", "wrote "], name);
    say();
    if (given && !usesOwnFile) say(`From now on, edit ${cardFile}: it is your card in A2A v1.0 form.`);
    if (!isInstalledFor(resolve(dir))) say(`Install cardseal and wrangler in ${dir} before you go on.`);
    if (hasIgnore) say("Add .cardseal/ and .wrangler/ to your .gitignore. keys/ has one of its own.");
    say(
      `The card will be published under ${url.href}. To change that, edit url in cardseal.yaml and the routes in wrangler.toml.`,
    );
    say(
      "Next: ",
      ["cyan", `${dir === "." ? "" : `cd ${dir} && `}npx cardseal dev`],
      " runs it here, and ",
      ["cyan", "npx cardseal secrets"],
      " prepares the first deploy.",
    );
  });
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
  if (text !== "" && text !== "route") readUrl(text);
  return text;
}

function isInstalledFor(dir: string): boolean {
  if (existsSync(join(dir, "node_modules", "cardseal"))) return true;
  return dirname(dir) !== dir && isInstalledFor(dirname(dir));
}
