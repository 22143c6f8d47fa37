import { type Finding, isError, Report } from "../../base/findings.ts";
import type { Json } from "../../base/json.ts";
import { isObject, type JsonObject, type Path, put, valueAt } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { READING } from "../../base/reading-rules.ts";
import { type CompileOptions, compileConfig } from "../../config/compile.ts";
import type { Config } from "../../config/config.ts";
import { asWrittenIn } from "../../config/environments.ts";
import { Failure } from "../exit.ts";
import type { Common } from "../terminal.ts";
import { fileNamed, requireEnvironment } from "./config-file.ts";
import { type Placed, place } from "./placed.ts";
import { readSource } from "./read.ts";
import { detectSecrets } from "./secret-detector.ts";
import type { Source } from "./source.ts";
import { checkRoutes } from "./wrangler-routes.ts";
import { replace } from "./write.ts";

export interface Project {
  /** Absent if a finding is an error. */
  config: Config | undefined;
  findings: Placed[];
  /** Every file that the config was read from. */
  files: string[];
  /** Places further findings, given by their paths in the config. */
  place(findings: readonly Finding[]): Placed[];
}

/** A file that the config names, and the place of its content in the config. */
interface Included {
  at: Path;
  source: Source | undefined;
}

const startsWith = (path: Path, prefix: Path): boolean => prefix.every((step, i) => path[i] === step);

/** The paths at which a config, or an environment's patch, may name a file. */
function filePlacesIn(config: Json | undefined): Path[] {
  const namesUnder = (key: string): string[] => {
    const section = valueAt(config, [key]);
    return isObject(section) ? Object.keys(section) : [];
  };
  return [
    ["card"],
    ...namesUnder("agents")
      .slice(0, LIMITS.agents)
      .map((name) => ["agents", name, "card"]),
    ...namesUnder("extensions").map((uri) => ["extensions", uri, "paramsSchema"]),
  ];
}

/** Reads a config with the files that it names, and checks it all. */
export async function loadProject(main: Source, options: CompileOptions = {}): Promise<Project> {
  const report = new Report();
  const included: Included[] = [];
  const { value } = main;
  const include = async (at: Path): Promise<void> => {
    const name = valueAt(value, at);
    if (typeof name !== "string" || name === "") return;
    let source: Source | undefined;
    try {
      source = await readSource(fileNamed(name, main.name));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      const fix =
        "Give the path of a file, from the config's folder. `cardseal import URL` saves a card that is online.";
      report.add(READING.missing, at, error.message, fix);
    }
    included.push({ at, source });
    // An unreadable file is replaced by `false`. The agent is then not checked, and the fault is not reported twice.
    put(valueAt(value, at.slice(0, -1)) as JsonObject, String(at.at(-1)), source?.value ?? false);
  };
  if (isObject(value)) {
    const { env } = options;
    requireEnvironment(value, env);
    const patch: Path = ["environments", env ?? ""];
    if (env !== undefined) {
      for (const at of filePlacesIn(valueAt(value, patch))) {
        const owner = valueAt(value, at.slice(0, -1));
        if (typeof valueAt(value, [...patch, ...at]) !== "string") continue;
        // A file that the patch names takes the place of the config's, and is not merged into it.
        if (isObject(owner) && owner[String(at.at(-1))] !== undefined) put(owner, String(at.at(-1)), false);
        await include([...patch, ...at]);
      }
    }
    for (const at of filePlacesIn(value)) await include(at);
  }

  const compiled = value === undefined ? undefined : await compileConfig(value, options);
  // A file that could not be read has been reported as such, and not also as missing.
  const unread = included.filter(({ source }) => source?.value === undefined);
  const relevant = (compiled?.findings ?? []).filter(
    ({ path }) => !unread.some(({ at }) => startsWith(path, at)),
  );
  const readable = included.filter(({ source }) => source?.value !== undefined);
  const sources = [main, ...included.flatMap(({ source }) => source ?? [])];
  const findingsIn = (source: Source, findings: readonly Finding[]): Finding[] =>
    findings.flatMap((finding) => {
      const home = readable.find(({ at }) => startsWith(finding.path, at)) ?? { at: [], source: main };
      return home.source === source ? [{ ...finding, path: finding.path.slice(home.at.length) }] : [];
    });

  const all = report.findings.concat(relevant);
  let findings: Placed[] = [];
  for (const source of sources) {
    const secrets = compiled?.ignore.includes("secret") ? [] : await detectSecrets(source.text);
    findings = findings.concat(place(source, findingsIn(source, all), secrets));
  }
  return {
    config: findings.some(isError) ? undefined : compiled?.config,
    findings,
    files: sources.map(({ name }) => name),
    place(more) {
      const written = more.map((each) => ({
        ...each,
        path: asWrittenIn(value as JsonObject, options.env, each.path),
      }));
      return sources.flatMap((source) => place(source, findingsIn(source, written)));
    },
  };
}

/** `JSON.parse` starts faster than an object literal, and keeps a member named `__proto__`. */
export function writeConfigModule(file: string, config: Config): void {
  replace(
    file,
    `// Written by cardseal. Edit the config instead.\nexport default JSON.parse(${JSON.stringify(JSON.stringify(config))});\n`,
  );
}

/** Like `loadProject`, but for a deploy: the routes in wrangler's config must also cover the project. */
export async function loadDeployable(source: Source, { env }: Common): Promise<Project> {
  const project = await loadProject(source, { env });
  const ofRoutes = project.config ? project.place(checkRoutes(project.config, source, env)) : [];
  return {
    ...project,
    config: ofRoutes.some(isError) ? undefined : project.config,
    findings: project.findings.concat(ofRoutes),
  };
}
