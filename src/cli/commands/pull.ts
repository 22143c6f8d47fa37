import { existsSync } from "node:fs";
import { stringify as stringifyYaml } from "yaml";
import { isError } from "../../base/findings.ts";
import { isObject, quote, sameJson } from "../../base/json.ts";
import { diffCards } from "../../card/diff.ts";
import { moveUrls } from "../../card/move-urls.ts";
import { SENSITIVE_RULES } from "../../card/rules/check.ts";
import type { Card } from "../../card/types.ts";
import { agentUrl } from "../../client/agent-url.ts";
import { secureUrl } from "../../client/http.ts";
import { ReceivedCard, readHeader } from "../../client/received.ts";
import { noSuchAgent } from "../../config/config.ts";
import { agentsIn, inEnvironment } from "../../config/environments.ts";
import { CARD_DIGEST } from "../../signing/jws.ts";
import { EXIT, Failure } from "../exit.ts";
import { cardSource, loadCard, openCard } from "../files/card-file.ts";
import { fileNamed, requireAgent, requireConfig, requireEnvironment } from "../files/config-file.ts";
import { place } from "../files/placed.ts";
import { readSource } from "../files/read.ts";
import { jsonText, replace } from "../files/write.ts";
import { conclude } from "../findings.ts";
import { withPublicUrls } from "../public-urls.ts";
import type { Common } from "../terminal.ts";
import { present, say, sayError } from "../terminal.ts";
import { printChanges } from "./diff.ts";

interface Options extends Common {
  from: string;
  agent?: string;
  header?: string[];
  check?: boolean;
}

/** Brings a card's file up to date with the running agent. Nothing is signed before that file is deployed. */
export async function pull(named: string | undefined, options: Options): Promise<void> {
  const configFile = requireConfig(options);
  const source = await readSource(configFile);
  if (!isObject(source.value)) return conclude(place(source, []), options, { heading: configFile });
  requireEnvironment(source.value, options.env);
  const agents = agentsIn(inEnvironment(source.value, options.env));
  const asked = named ?? options.agent;
  // This command overwrites a file, so with several agents it does not assume the top-level one.
  if (asked === undefined && agents.length > 1) throw new Failure("usage", noSuchAgent(agents, asked));
  const { name, url, settings } = requireAgent(agents, asked);
  if (typeof settings.card !== "string" || url === undefined) {
    const message = `pull needs the url of ${quote(name)} and a file for its card, such as card: ./${name}.json.`;
    throw new Failure("bad", message, "config");
  }
  const file = fileNamed(settings.card, configFile);
  const fetched = await cardSource(secureUrl(options.from).href, options.header);
  const running = await loadCard(fetched, { rules: "structural" });
  if (running.card && new ReceivedCard(fetched.text).signatures.some((each) => readHeader(each)[CARD_DIGEST]))
    throw new Failure(
      "usage",
      "That is a card that cardseal has signed. --from takes the address at which the agent itself runs.",
    );
  // `import` only warns of a secret, but here it would be written into the project, so it is a fault.
  const faults = running.findings.filter((each) => isError(each) || SENSITIVE_RULES.has(each.rule));
  if (!running.card || faults.length > 0)
    return conclude(
      faults.map((each) => ({ ...each, level: "error" })),
      options,
      { heading: "Nothing was written" },
    );

  // The file has the top-level environment's URLs, and each other environment moves them.
  const written = agentsIn(source.value).find((each) => each.name === name)?.url ?? url;
  const published = (card: Card): Card => moveUrls(card, [url], written);
  const card = published(withPublicUrls(running.card, url, settings.upstream, agentUrl(options.from).base));
  const draft = existsSync(file) ? (await openCard(file)).draft : undefined;
  const old = draft && published(draft);
  const changes = old ? diffCards(old, card).changes : [];
  const differs = !sameJson(old, card);
  if (differs && !options.check) replace(file, /\.ya?ml$/i.test(file) ? stringifyYaml(card) : jsonText(card));

  const ok = !(differs && options.check);
  present(options, { ok, agent: name, file, differs, changes }, () => {
    printChanges(changes);
    if (!differs) say(`${file} matches the running agent.`);
    else if (options.check)
      sayError(`${file} differs from the running agent's card. Without --check, pull writes it.`);
    else say(`Wrote ${file}. Read the changes, run \`cardseal check\`, and deploy to have it signed.`);
  });
  if (!ok) process.exitCode = EXIT.bad;
}
