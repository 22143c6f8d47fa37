import { type Finding, Report } from "../../base/findings.ts";
import { depthOf, isEmpty, isObject, type Json, type JsonObject, type Path } from "../../base/json.ts";
import { formatBytes, isTooLarge, LIMITS } from "../../base/limits.ts";
import { READING } from "../../base/reading-rules.ts";
import { OLDER_MEMBERS, V1, V03 } from "../fields.ts";
import { hybridOf } from "../hybrid.ts";
import type { Card } from "../types.ts";
import { mistyped, readMessage, reportUnknownField } from "./normal-form.ts";
import { eachUnknownNull } from "./nulls.ts";
import { convertAuthentication } from "./older-authentication.ts";
import { gatherInterfaces } from "./older-interfaces.ts";
import { convertRequirements, convertSchemes, type Schemes } from "./older-security.ts";
import { camelCase, respell } from "./spelling.ts";

export interface ReadCard {
  /**
   * The card in normal form. It may be served only if no finding is an error, and is absent if there was nothing to
   * read.
   */
  card: Card | undefined;
  findings: Finding[];
  /** Translates a path in `card` to the same place in the card as it was written. */
  asWritten(path: Path): Path;
  /** For each OAuth scheme that had several flows, the names of the schemes that it became. */
  split?: ReadonlyMap<string, string[]>;
}

const CARD_NAMES = { ...V1.Card, ...V03.Card };
const OLDER_NAMES = Object.values(OLDER_MEMBERS).flat();
const CAPABILITY_NAMES = { ...V1.Capabilities, ...V03.Capabilities };
const ANY_GENERATION = Object.fromEntries(
  Object.entries(V1).map(([message, fields]) => [message, { ...fields, ...V03[message] }]),
);

/** Reads a card of any generation into normal form. `known` is as for `readMessage`. */
export function readCard(source: Json, known?: WeakSet<object>): ReadCard {
  const report = new Report();
  const nothing: ReadCard = { card: undefined, findings: report.findings, asWritten: (path) => path };
  if (!isObject(source)) return mistyped("an object", source, [], report) ?? nothing;
  const { signatures, ...unsigned } = source;
  // With `known`, this is a card with an overlay applied. Both were already checked against the limits.
  if (!known && isPastLimits(unsigned, report)) return nothing;
  if (signatures && !isEmpty(signatures))
    report.add(READING.converted, ["signatures"], "Old signatures are dropped.");

  if (!known) {
    eachUnknownNull(unsigned, ANY_GENERATION, (path, names) => {
      const key = String(path.at(-1));
      if (key !== "authentication" && !names.includes(camelCase(key)))
        reportUnknownField(key, names, path, report);
    });
  }
  const given = respell(unsigned, CARD_NAMES, [], report);
  // A member that is already in normal form is reused as it is, unless an older member adds to it.
  const isDone = (name: string, ...older: string[]): boolean =>
    known?.has(given[name] as object) === true && older.every((key) => given[key] === undefined);
  const interfaces = isDone("supportedInterfaces", "url", "additionalInterfaces")
    ? undefined
    : gatherInterfaces(given, report);
  const schemes: Schemes = isDone("securitySchemes", "authentication")
    ? { schemes: given.securitySchemes as JsonObject, split: new Map() }
    : convertSchemes(given.securitySchemes, report);
  const draft: JsonObject = { ...given };
  // The older members were converted above. Setting them to null keeps the reader from reporting them as unknown.
  for (const name of OLDER_NAMES) draft[name] = null;
  if (interfaces) draft.supportedInterfaces = interfaces.map(({ value }) => value);
  if (!isDone("capabilities", ...OLDER_MEMBERS.capabilities))
    draft.capabilities = convertCapabilities(given, report);
  if (schemes.split.size > 0 || !isDone("securityRequirements", ...OLDER_MEMBERS.securityRequirements)) {
    draft.securityRequirements = orNull(cardRequirements(given, schemes, report));
  }
  draft.securitySchemes = orNull(schemes.schemes);
  for (const key of ["defaultInputModes", "defaultOutputModes"])
    draft[key] = defaultModes(given, key, report);
  if (Array.isArray(given.skills) && !isDone("skills")) {
    draft.skills = given.skills.map((skill, i) =>
      known?.has(skill as object) ? skill : convertSkill(skill, ["skills", i], schemes, report),
    );
  }

  const split = new Map([...schemes.split].map(([name, parts]) => [name, parts.map((part) => part.name)]));
  const splitFrom = new Map([...split].flatMap(([name, parts]) => parts.map((part) => [part, name])));
  const asWritten = (path: Path): Path => {
    const [field, step, ...rest] = path;
    if (field === "securitySchemes" && splitFrom.has(step as string)) {
      return [field, splitFrom.get(step as string) as string, ...rest];
    }
    const from =
      field === "supportedInterfaces" && typeof step === "number" ? interfaces?.[step]?.from : undefined;
    return from ? [...from, ...rest] : path;
  };

  const second = new Report();
  const card = readMessage("Card", draft, [], { report: second, known }) as Card;
  for (const finding of second.findings) {
    const isEndpoint = finding.rule === READING.missing.id && finding.path.join() === "supportedInterfaces";
    report.findings.push(
      isEndpoint ? { ...finding, ...NO_ENDPOINT } : { ...finding, path: asWritten(finding.path) },
    );
  }
  const hybrid = hybridOf(card);
  if (!hybrid && !known && given.url && card.supportedInterfaces.length > 0)
    report.add(
      READING.olderClients,
      ["url"],
      "Clients of A2A 0.3 read this url. No interface has version 0.3, so the served card will lack it, and they will fail.",
    );
  // The served card can be larger than its source, since defaults are filled in and a hybrid repeats members.
  isPastLimits(hybrid ?? card, report);
  return { card, findings: report.findings, asWritten, split };
}

const NO_ENDPOINT = {
  message: "The card has no endpoint: supportedInterfaces is missing or empty, and so is url.",
  fix: `Add supportedInterfaces: [{ url: "https://…", protocolBinding: JSONRPC, protocolVersion: "1.0" }].`,
};

function orNull(value: Json): Json {
  return isEmpty(value) ? null : value;
}

function isPastLimits(card: JsonObject, report: Report): boolean {
  if (isTooLarge(card)) {
    const message = `As served, the card is larger than the limit of ${formatBytes(LIMITS.cardBytes)}.`;
    report.add(READING.limit, [], message);
    return true;
  }
  // Only extension params can nest without end; deep values elsewhere are mistyped or unknown.
  if (depthOf(card.capabilities) < LIMITS.cardDepth) return false;
  const message = `The card is nested deeper than the limit of ${LIMITS.cardDepth} levels.`;
  report.add(READING.limit, ["capabilities"], message);
  return true;
}

function cardRequirements(given: JsonObject, schemes: Schemes, report: Report): Json[] {
  const requirements = convertRequirements(given, [], schemes, report);
  if (given.authentication === undefined) return requirements;
  if (requirements.every(isEmpty)) return convertAuthentication(given.authentication, schemes, report);
  report.add(READING.converted, ["authentication"], "Left out: the card's security requirements replace it.");
  return requirements;
}

function convertCapabilities(given: JsonObject, report: Report): Json {
  const written = given.capabilities ?? {};
  if (!isObject(written)) return written;
  const at = ["capabilities"];
  const { stateTransitionHistory, ...capabilities } = respell(written, CAPABILITY_NAMES, at, report);
  if (stateTransitionHistory !== undefined) {
    const message = "stateTransitionHistory is left out: v1.0 has no such capability.";
    report.add(READING.converted, [...at, "stateTransitionHistory"], message);
  }
  const older = given.supportsAuthenticatedExtendedCard;
  if (older !== undefined) {
    const path = ["supportsAuthenticatedExtendedCard"];
    capabilities.extendedAgentCard ??= older;
    if (capabilities.extendedAgentCard === older)
      report.add(READING.converted, path, "Became capabilities.extendedAgentCard.");
    else report.add(READING.conflict, path, `This and "capabilities.extendedAgentCard" disagree.`);
  }
  if (Object.keys(V1.Capabilities).every((name) => isEmpty(capabilities[name] ?? null))) {
    // The SDKs prune an empty object, and capabilities is a required field.
    report.add(READING.converted, at, "With no capability named, streaming: false is added.");
    capabilities.streaming = false;
  }
  return capabilities;
}

function defaultModes(given: JsonObject, key: string, report: Report): Json {
  if (given[key] !== undefined) return convertModes(given, key, [], report);
  report.add(READING.assumed, [key], `${key} is missing, so text/plain is assumed.`);
  return ["text/plain"];
}

function convertModes(owner: JsonObject, key: string, path: Path, report: Report): Json {
  const modes = owner[key] ?? null;
  if (!Array.isArray(modes) || !modes.includes("text")) return modes;
  report.add(
    READING.assumed,
    [...path, key, modes.indexOf("text")],
    `The mode "text" is read as text/plain.`,
  );
  return [...new Set(modes.map((mode) => (mode === "text" ? "text/plain" : mode)))];
}

function convertSkill(source: Json, path: Path, schemes: Schemes, report: Report): Json {
  if (!isObject(source)) return source;
  const skill = respell(source, V1.Skill, path, report);
  if (isEmpty(skill.tags ?? null)) {
    report.add(READING.assumed, [...path, "tags"], "The skill has no tags, so its id is used as one.");
    // A skill with no id is refused for that alone, so it gets a tag here and no second finding.
    skill.tags = [typeof skill.id === "string" && skill.id ? skill.id : "untagged"];
  }
  return {
    ...skill,
    inputModes: convertModes(skill, "inputModes", path, report),
    outputModes: convertModes(skill, "outputModes", path, report),
    securityRequirements: orNull(convertRequirements(skill, path, schemes, report)),
    security: null,
  };
}
