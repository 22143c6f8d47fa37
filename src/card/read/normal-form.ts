import { didYouMean, nearest, type Report } from "../../base/findings.ts";
import {
  formatPath,
  isEmpty,
  isObject,
  type Json,
  type JsonObject,
  type Path,
  quote,
} from "../../base/json.ts";
import { READING } from "../../base/reading-rules.ts";
import { type Field, type Fields, type Messages, V1 } from "../fields.ts";
import { respell } from "./spelling.ts";

export interface Reading {
  report: Report;
  /** Parts that an earlier reading put into normal form, and that need not be read again. */
  known?: WeakSet<object> | undefined;
}

const MESSAGES: Messages = V1;
const SECURITY_NAMES = ["security", "securitySchemes", "securityRequirements", "authentication"];
const SECURITY_SYNONYMS = /^(requires?_?)?(auth(?!or(?!i[sz]ation))|security)/i;

/**
 * Reads one message of the v1.0 table into normal form. A field that cannot be read is reported and left out or blank,
 * so that the rules can still run on the rest.
 */
export function readMessage(name: string, source: JsonObject, path: Path, reading: Reading): JsonObject {
  if (reading.known?.has(source)) return source;
  const { report } = reading;
  const fields = MESSAGES[name] ?? {};
  const given = respell(source, fields, path, report);
  const result: JsonObject = {};
  for (const key of Object.keys(given)) {
    if (!Object.hasOwn(fields, key)) reportUnknown(key, fields, [...path, key], report);
  }
  for (const key in fields) {
    const field = fields[key] as Field;
    const raw = given[key];
    if (raw === undefined && field.presence !== "required") continue;
    const at = [...path, key];
    const value = raw === undefined ? undefined : readField(field, raw, at, reading);
    if (field.presence === "required") {
      result[key] = value ?? blank(field);
      if (key !== "scopes" && (raw === undefined || (value !== undefined && isBlank(field, raw)))) {
        report.add(READING.missing, at, `${formatPath(at)} is ${raw === undefined ? "missing" : "empty"}.`);
      }
    } else if (value !== undefined && isDefault(field, value)) {
      report.add(READING.converted, at, `${key} is left out: it has its default value.`);
    } else if (value !== undefined) {
      result[key] = value;
    }
  }
  return result;
}

function readField(field: Field, value: Json, path: Path, reading: Reading): Json | undefined {
  if (reading.known?.has(value as object)) return value;
  if (field.shape === undefined) return readValue(field.of, value, path, reading);
  if (field.shape === "list") {
    if (!Array.isArray(value)) return mistyped("a list", value, path, reading.report);
    // An unreadable entry keeps its place, so that later findings point at the right neighbour.
    return value.map((item, i) => {
      if (field.of === "string" && item === "")
        reading.report.add(READING.missing, [...path, i], "This entry is empty.");
      return readValue(field.of, item, [...path, i], reading) ?? blank({ of: field.of });
    });
  }
  if (!isObject(value)) return mistyped("a map", value, path, reading.report);
  const result: JsonObject = {};
  for (const [key, item] of Object.entries(value)) {
    const at = [...path, key];
    if (key === "__proto__" || key === "") {
      reading.report.add(READING.unsignable, at, `SDKs lose the name ${quote(key)}.`, "Choose another name.");
    } else if (field.of === "string" && (item === null || item === "")) {
      // The only map of strings is a flow's scopes, and the SDKs would prune an undescribed one.
      reading.report.add(READING.converted, at, "A scope with no description got its own name.");
      result[key] = key;
    } else if (item !== null) {
      result[key] = readValue(field.of, item, at, reading) ?? blank({ of: field.of });
    }
  }
  return result;
}

function readValue(kind: string, value: Json, path: Path, reading: Reading): Json | undefined {
  if (kind === "string")
    return typeof value === "string" ? value : mistyped("text", value, path, reading.report);
  if (kind === "boolean") {
    return typeof value === "boolean" ? value : mistyped("true or false", value, path, reading.report);
  }
  if (!isObject(value)) return mistyped("an object", value, path, reading.report);
  return kind === "struct" ? value : readMessage(kind, value, path, reading);
}

export function mistyped(expected: string, value: Json, path: Path, report: Report): undefined {
  const scalar = { string: "text", number: "a number", boolean: value ? "true" : "false" }[
    typeof value as string
  ];
  const actual = scalar ?? (value === null ? "null" : Array.isArray(value) ? "a list" : "an object");
  const fix = expected === "text" && scalar ? "Put it in quotes." : `Write it as ${expected}.`;
  report.add(
    READING.wrongType,
    path,
    `${formatPath(path) || "A card"} must be ${expected}, not ${actual}.`,
    fix,
  );
}

function reportUnknown(key: string, fields: Fields, path: Path, report: Report): void {
  const resemblesSecurity = SECURITY_SYNONYMS.test(key) || nearest(key, SECURITY_NAMES) !== undefined;
  // If a misspelt security field were dropped, the agent would look open. Inside a scheme, such names are ordinary.
  if (resemblesSecurity && path[0] !== "securitySchemes" && !key.startsWith("x-")) {
    report.add(
      READING.unreadableSecurity,
      path,
      `${quote(key)} looks like a security field, but is none here.`,
      `${READING.unreadableSecurity.fix} If it is something else, start its name with x-.`,
    );
  } else {
    reportUnknownField(key, Object.keys(fields), path, report);
  }
}

export function reportUnknownField(key: string, known: string[], path: Path, report: Report): void {
  report.add(READING.unknown, path, `${quote(key)} is not an A2A field.`, didYouMean(key, known));
}

function isBlank(field: Field, value: Json): boolean {
  if (typeof value === "string") return value.trim() === "";
  return field.shape === "list" && isEmpty(value);
}

function isDefault(field: Field, value: Json): boolean {
  if (field.of === "boolean") return value === false && field.presence !== "optional";
  return (field.shape !== undefined || field.of === "string") && isEmpty(value);
}

/** The stand-in for a value that was reported as missing or mistyped. */
function blank(field: Field): Json {
  if (field.shape !== undefined) return field.shape === "list" ? [] : {};
  if (field.of === "string") return "";
  const needed = Object.entries(MESSAGES[field.of] ?? {}).filter(
    ([, { presence }]) => presence === "required",
  );
  return Object.fromEntries(needed.map(([key, inner]) => [key, blank(inner)]));
}
