import type { Report } from "../../base/findings.ts";
import { isObject, type Json, type JsonObject, own, type Path, quote } from "../../base/json.ts";
import { READING } from "../../base/reading-rules.ts";
import { V1 } from "../fields.ts";
import { mistyped } from "./normal-form.ts";
import { respell } from "./spelling.ts";

const BINDINGS: Record<string, string> = {
  jsonrpc: "JSONRPC",
  jsonrpc20: "JSONRPC",
  grpc: "GRPC",
  httpjson: "HTTP+JSON",
  rest: "HTTP+JSON",
};

interface Entry {
  value: Json;
  /** The entry's path in the card as it was written. */
  from: Path;
}

/**
 * Gathers `supportedInterfaces`, `url`, `preferredTransport` and `additionalInterfaces` into one
 * list, preferred first and without repeats. Converting a card does not upgrade its agent, so no
 * version is ever raised.
 */
export function gatherInterfaces(card: JsonObject, report: Report): Entry[] {
  const listed = (key: string): Entry[] => {
    const list = card[key] ?? [];
    if (Array.isArray(list)) return list.map((value, i) => ({ value, from: [key, i] }));
    mistyped("a list", list, [key], report);
    return [];
  };
  const older = listed("additionalInterfaces");
  if (card.url !== undefined && card.url !== "") {
    older.unshift({ value: { url: card.url, transport: card.preferredTransport ?? null }, from: [] });
  }

  const result: Entry[] = [];
  const seen = new Set<string>();
  for (const entry of [...listed("supportedInterfaces"), ...older]) {
    if (!isObject(entry.value)) {
      result.push(entry);
      continue;
    }
    const isOlder = entry.from[0] !== "supportedInterfaces";
    const { transport, ...given } = respell(entry.value, V1.Interface, entry.from, report);
    // A hybrid card repeats its 0.x interfaces in the old members, perhaps with less detail.
    const stated = given.protocolVersion ?? card.protocolVersion;
    const url = JSON.stringify(given.url);
    if (isOlder && transport === undefined && stated === undefined && seen.has(url)) continue;
    const binding = readBinding({ ...given, transport: transport ?? null }, isOlder, entry.from, report);
    const place = `${url} ${JSON.stringify(binding)}`;
    if (isOlder && seen.has(stated === undefined ? place : `${place} ${String(majorOf(stated))}`)) continue;
    const version = readVersion(stated, isOlder || transport !== undefined, entry.from, report);
    const identity = `${place} ${JSON.stringify([version, given.tenant ?? ""])}`;
    if (seen.has(identity)) continue;
    for (const key of [url, place, `${place} ${majorOf(version)}`, identity]) seen.add(key);
    if (isOlder) {
      const at = entry.from.length ? entry.from : ["url"];
      report.add(READING.converted, at, "This endpoint moved to supportedInterfaces.");
    }
    result.push({
      value: { ...given, protocolBinding: binding, protocolVersion: version },
      from: entry.from,
    });
  }
  return result;
}

function majorOf(version: Json): string | undefined {
  return typeof version === "string" ? /\d+/.exec(version)?.[0] : undefined;
}

export function standardBinding(name: Json = null): Json {
  if (typeof name !== "string") return name;
  const folded = name.normalize("NFKC").toLowerCase();
  return own(BINDINGS, folded.replace(/[^a-z0-9]/g, "")) ?? name;
}

function readBinding(entry: JsonObject, isOlder: boolean, path: Path, report: Report): Json {
  const binding = standardBinding(entry.protocolBinding);
  const transport = standardBinding(entry.transport);
  const written = entry.protocolBinding ?? entry.transport ?? null;
  const result = binding ?? transport;
  const at = [...path, path.length === 0 ? "preferredTransport" : binding ? "protocolBinding" : "transport"];
  if (binding && transport && binding !== transport) {
    report.add(READING.conflict, at, `"protocolBinding" and "transport" disagree.`);
  } else if (typeof written === "string" && result !== written) {
    const rule = written.toUpperCase() === "REST" ? READING.assumed : READING.converted;
    report.add(rule, at, `${quote(written)} is read as ${result}.`);
  }
  if (result !== null || !isOlder) return result;
  const doubt = typeof entry.url === "string" && /\/mcp\/?$/i.test(entry.url);
  const message = `No transport is named, so JSONRPC is assumed.${doubt ? " The URL ends in /mcp: this may not be an A2A endpoint." : ""}`;
  report.add(READING.assumed, [...path, "url"], message);
  return "JSONRPC";
}

function readVersion(stated: Json | undefined, isOlder: boolean, path: Path, report: Report): Json {
  if (stated === undefined) {
    if (!isOlder) return null;
    report.add(READING.assumed, [...path, "url"], "No protocol version is named, so 0.3 is assumed.");
    return "0.3";
  }
  if (typeof stated !== "string" || stated === "") return stated;
  const at = path[0] === "supportedInterfaces" ? [...path, "protocolVersion"] : ["protocolVersion"];
  const [, major, minor = "0"] = /^v?(\d+)(?:\.(\d+)(?:[.-].*)?)?$/.exec(stated) ?? [];
  if (major === undefined) {
    report.add(
      READING.wrongType,
      at,
      `${quote(stated)} is not a protocol version.`,
      `Write Major.Minor, such as "1.0".`,
    );
    return stated;
  }
  const version = `${major}.${minor}`;
  if (version !== stated)
    report.add(READING.converted, at, `${quote(stated)} is cut to ${version} (spec 3.6).`);
  return version;
}
