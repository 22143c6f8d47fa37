import { basename } from "node:path";
import { isError } from "../../base/findings.ts";
import { isObject } from "../../base/json.ts";
import { DEFAULT_AGENT } from "../../tenants/site.ts";
import type { AdminOptions } from "../admin-client.ts";
import { Failure } from "../exit.ts";
import { isConfig, loadCard } from "../files/card-file.ts";
import { requireConfig } from "../files/config-file.ts";
import type { Placed } from "../files/placed.ts";
import { readSource } from "../files/read.ts";
import { isUrl } from "../files/read-bytes.ts";
import type { Source } from "../files/source.ts";
import { conclude } from "../findings.ts";
import type { AgentChange, Group } from "../impact.ts";
import { print, say } from "../terminal.ts";

interface Options extends AdminOptions {
  live?: boolean;
  strict?: boolean;
  tenants?: boolean;
}

export async function check(file: string | undefined, options: Options): Promise<void> {
  if (file !== undefined && isUrl(file))
    throw new Failure("usage", "check reads files. For a live agent, run `cardseal doctor URL`.");
  if (
    file !== undefined &&
    (options.tenants || /(^|[/\\])tenants\.\w+$|\.(jsonl|ndjson|csv|tsv)$/i.test(file))
  )
    return checkTenantFile(file, options);
  const source = await readSource(file ?? requireConfig(options));
  const readsConfig =
    file === undefined ||
    basename(file).startsWith("cardseal.") ||
    (isObject(source.value) && isConfig(source.value));
  if (options.live && !readsConfig)
    throw new Failure(
      "usage",
      "--live needs a config. To compare a bare card with a published one, run `cardseal diff URL FILE`.",
    );
  const { findings, ...more } = readsConfig
    ? await checkConfig(source, options)
    : { findings: (await loadCard(source, { rules: "all" })).findings };
  conclude(findings, options, { line: print, heading: source.name, more, strict: options.strict });
}

async function checkConfig(
  source: Source,
  options: Options,
): Promise<{ findings: Placed[]; changes?: AgentChange[]; groups?: Group[] }> {
  const project = await (await import("../files/project.ts")).loadDeployable(source, options);
  if (!project.config || !options.live) return { findings: project.findings };
  const { checkLive } = await import("./check-live.ts");
  const { findings, changes, groups } = await checkLive(project.config, { ...options, config: source.name });
  if (!options.json)
    for (const { agent, breaking, message } of changes)
      if (!breaking) say(["dim", agent === DEFAULT_AGENT ? "changed: " : `changed at ${agent}: `], message);
  return { findings: project.findings.concat(project.place(findings)), changes, groups };
}

/** Checks a file of tenants against the config alone, as if the store were empty. */
async function checkTenantFile(file: string, options: Options): Promise<void> {
  if (options.live)
    throw new Failure(
      "usage",
      `To try tenants on the store, run \`cardseal tenants apply ${file} --dry-run\`.`,
    );
  const source = await readSource(requireConfig(options));
  const { config, findings } = await (await import("../files/project.ts")).loadProject(source, {
    env: options.env,
  });
  if (!config) return conclude(findings.filter(isError), options, { line: print, heading: source.name });
  const { offline, planTenants } = await import("../tenant-plan.ts");
  const plan = await planTenants(file, offline(config), config.lint.ignore.includes("secret"));
  conclude(plan.findings, options, { line: print, heading: file, strict: options.strict });
}
