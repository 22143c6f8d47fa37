import { isError } from "../../base/findings.ts";
import { quote } from "../../base/json.ts";
import { type Lookup, lookupIn } from "../../tenants/directory.ts";
import { admitsTenants } from "../../tenants/site.ts";
import { AdminClient, type AdminOptions } from "../admin-client.ts";
import { EXIT, Failure } from "../exit.ts";
import { type Explanation, explainAdmission } from "../explain/admission.ts";
import { readPresented } from "../explain/presented.ts";
import { requireAgent, requireConfig } from "../files/config-file.ts";
import { loadProjectAt } from "../files/project-at.ts";
import { readSource } from "../files/read.ts";
import { conclude } from "../findings.ts";
import { present, print, say } from "../terminal.ts";

interface Options extends AdminOptions {
  live?: boolean;
  scheme?: string;
  agent?: string;
}

export async function explain(options: Options): Promise<void> {
  const source = await readSource(requireConfig(options));
  const admin = options.live || options.url ? await AdminClient.connect(options) : undefined;
  const { config, findings } = await loadProjectAt(source, admin, options);
  if (!config) {
    conclude(findings.filter(isError), options, { heading: source.name });
    return admin
      ? undefined
      : say("To read the config as `cardseal dev` does, run that and pass --url http://127.0.0.1:8787.");
  }
  const agent = requireAgent(config.agents, options.agent);
  if (agent.schemes.length === 0 || !admitsTenants(agent)) {
    const message =
      "Nobody gets an extended card. That needs capabilities.extendedAgentCard: true in the card, and auth in the config.";
    throw new Failure("bad", message, "no_extended_card");
  }

  const secret = (name: string): unknown => process.env[name];
  let hasSkippedStore = false;
  const lookUp = async (names: string[]): Promise<Lookup> => {
    hasSkippedStore = !admin;
    const { listings = [], revoked = [] } = (await admin?.call("lookUp", {}, { names })) ?? {};
    return lookupIn(listings, revoked);
  };
  const explanation = await explainAdmission(
    await readPresented(agent.schemes, options.scheme),
    config,
    agent,
    secret,
    lookUp,
  );
  const { status } = explanation;
  present(options, { ok: status === 200, live: admin !== undefined, ...explanation }, () => {
    describe(explanation);
    if (hasSkippedStore)
      say(
        "The store was not asked, so its tenants, deletions and revoked keys did not count. --live asks it.",
      );
  });
  const isOutage = explanation.steps.at(-1)?.about === "provider" && status !== 401;
  if (status !== 200) process.exitCode = isOutage ? EXIT.inconclusive : EXIT.bad;
}

function describe({ status, steps, tenant, changes = [] }: Explanation): void {
  for (const { about, ok, message, fix } of steps) {
    print(ok ? ["green", "pass  "] : ["red", "fail  "], ["bold", `${about}: `], message);
    if (fix && status !== 200) print(["cyan", "      fix: "], fix);
  }
  const against = changes.length > 0 ? "Against the public card:" : "It is the same as the public card.";
  if (tenant === undefined) print(["red", `The caller gets ${status}.`]);
  else print(["green", `The caller gets the card of ${quote(tenant)}. `], against);
  for (const { message } of changes) print("  ", message);
}
