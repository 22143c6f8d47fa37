import { isObject, type Json, type JsonObject } from "../base/json.ts";
import { HTTP_BINDINGS } from "../card/calls.ts";
import type { AgentInterface } from "../card/types.ts";
import { CardError } from "./errors.ts";

export function objects(list: Json | undefined): JsonObject[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

export const majorMinor = (version: string): string => version.split(".").slice(0, 2).join(".");

/** The interfaces of a card of either generation, preferred first. */
export function interfacesOf(card: JsonObject): AgentInterface[] {
  const { url, preferredTransport = "JSONRPC", protocolVersion = "0.3" } = card;
  const older = [{ url, transport: preferredTransport }, ...objects(card.additionalInterfaces)];
  const listed: Partial<JsonObject>[] = card.supportedInterfaces
    ? objects(card.supportedInterfaces)
    : older.map(({ url, transport }) => ({ url, protocolBinding: transport, protocolVersion }));
  return listed.flatMap(({ url, protocolBinding, protocolVersion, tenant }) => {
    if (typeof url !== "string" || typeof protocolBinding !== "string" || typeof protocolVersion !== "string")
      return [];
    const entry = { url, protocolBinding, protocolVersion: majorMinor(protocolVersion) };
    return typeof tenant === "string" && tenant ? { ...entry, tenant } : entry;
  });
}

export interface Supported {
  /** Default: JSONRPC and HTTP+JSON. */
  bindings?: readonly string[];
  /** Default: 1.0. Major.Minor must match exactly. */
  versions?: readonly string[];
}

/** Spec 8.3.2: the card's first interface that the client supports. Send its `tenant`, if any, with every request. */
export function chooseInterface(
  card: JsonObject,
  { bindings = HTTP_BINDINGS, versions = ["1.0"] }: Supported = {},
): AgentInterface {
  const offered = interfacesOf(card);
  const chosen = offered.find(
    (entry) =>
      bindings.includes(entry.protocolBinding) && versions.map(majorMinor).includes(entry.protocolVersion),
  );
  if (chosen) return chosen;
  const names = offered.map((entry) => `${entry.protocolBinding} ${entry.protocolVersion}`).join(", ");
  throw new CardError(
    "no_interface",
    `The agent offers ${names || "no interface"}; this client has ${bindings.join(" or ")} at ${versions.join(" or ")}.`,
  );
}

export function extensionsOf(card: JsonObject): { uri: string; required: boolean }[] {
  const declared = objects(isObject(card.capabilities) ? card.capabilities.extensions : undefined);
  return declared.flatMap(({ uri, required }) =>
    typeof uri === "string" ? [{ uri, required: required === true }] : [],
  );
}

/**
 * The value for `A2A-Extensions`: the extensions that both sides have, or "" if none.
 * URIs match exactly, since another version is another extension (spec 4.6.3).
 */
export function extensionsHeader(card: JsonObject, supported: readonly string[]): string {
  const shared: string[] = [];
  const lacking: string[] = [];
  for (const { uri, required } of extensionsOf(card)) {
    if (supported.includes(uri)) shared.push(uri);
    else if (required) lacking.push(uri);
  }
  if (lacking.length > 0) {
    throw new CardError(
      "extension_required",
      `The agent requires ${lacking.join(" and ")}, which this client does not support. No other version will do.`,
    );
  }
  return shared.join(",");
}
