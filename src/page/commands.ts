// The shell commands of the quick start. Everything from the card goes through `shellWord`.

import { distinct, escapeUnits } from "../base/json.ts";
import { shellWord } from "../base/shell.ts";
import { CARD_CALLS, HTTP_BINDINGS } from "../card/calls.ts";
import { type Carrier, carrierOf } from "../card/carrier.ts";
import { generationOf } from "../card/hybrid.ts";
import type { AgentInterface, Card, Requirement } from "../card/types.ts";
import { TRUST_PATH, WELL_KNOWN } from "../card/urls.ts";
import type { AgentPageData } from "./data.ts";

export interface Step {
  title: string;
  explanation: string[];
  /** By the tool that each needs. All but the first are alternatives. */
  commands: Record<string, string>;
}

/** Without `--no-install`, npx would fetch whatever package has this name in the registry. */
const CARDSEAL = "npx --no-install cardseal verify";
const ASKS_FOR_V1 = "-H 'A2A-Version: 1.0'";

function curl(url: string, ...options: string[]): string {
  // Without -g, curl would read brackets or braces in the URL as a list of URLs, and call each.
  return [`curl ${shellWord(url)}`, "-gsS --fail-with-body --compressed", ...options].join(" \\\n  ");
}

/** The option with which curl sends a credential, and what the reader must put in its variables. */
function credentialFor({ in: place, name }: Carrier, keyVariable: string): [option: string, advice: string] {
  const key = (flag: string, start: string): [string, string] => [
    /^[\w :=-]+$/.test(start)
      ? `${flag} "${start}$${keyVariable}"`
      : `${flag} ${shellWord(start)}"$${keyVariable}"`,
    keyVariable === "API_KEY" ? "API_KEY to your API key" : `${keyVariable} to your key for ${name}`,
  ];
  if (place === "header") return key("-H", `${name}: `);
  if (place === "cookie") return key("-H", `Cookie: ${name}=`);
  if (place === "query") return key("--url-query", `${encodeURIComponent(name)}=`);
  if (place === "tls")
    return [
      '--cert "$CLIENT_CERT" --key "$CLIENT_KEY"',
      "CLIENT_CERT and CLIENT_KEY to the files of your certificate",
    ];
  if (name === "bearer") return ['-H "Authorization: Bearer $TOKEN"', "TOKEN to your token"];
  if (name === "basic")
    return ['-u "$CREDENTIALS"', "CREDENTIALS to your user name, a colon and your password"];
  return ['-H "Authorization: $AUTHORIZATION"', "AUTHORIZATION to the value of that header"];
}

/** How to send the credentials of these schemes. */
function credentials(
  { securitySchemes = {} }: Card,
  names: readonly string[],
): { options: string[]; advice: string[] } {
  const carriers = distinct(names.map((name) => carrierOf(securitySchemes[name] ?? {})));
  const keys = carriers.filter((carrier) => ["header", "cookie", "query"].includes(carrier.in));
  const all = carriers.map((carrier) =>
    credentialFor(carrier, keys.length > 1 ? `API_KEY_${keys.indexOf(carrier) + 1}` : "API_KEY"),
  );
  const advice = all.map(([, words]) => words).join(", and ");
  return {
    options: all.map(([option]) => option),
    advice: advice ? [`First set ${advice}.`] : [],
  };
}

/** The schemes of the first requirement that is not anonymous. */
function firstSchemes(requirements: readonly Requirement[] = []): string[] {
  return Object.keys(requirements.find(({ schemes }) => schemes)?.schemes ?? {});
}

/** cardseal serves the signed bytes with the signatures last, so a few lines can verify them. */
function verifyWithNode({ url, jwksPath }: AgentPageData): string {
  return `node --input-type=module <<'END'
import { verify } from "node:crypto";
const agent = ${JSON.stringify(url)};
const get = (path) => fetch(agent + path, { headers: { "A2A-Version": "1.0" } });
const text = await (await get("${WELL_KNOWN.card}")).text();
const { keys } = await (await get(${JSON.stringify(jwksPath)})).json();
const card = text.slice(0, text.lastIndexOf(',"signatures":')) + "}";
const payload = Buffer.from(card).toString("base64url");
const isGood = JSON.parse(text).signatures.some((jws) => {
  const { kid, sub, aud, exp } = JSON.parse(Buffer.from(jws.protected, "base64url"));
  const key = keys.find((each) => each.kid === kid);
  return key && sub === agent && !aud && exp > Date.now() / 1000 && verify(
    key.kty === "OKP" ? null : "sha256", Buffer.from(jws.protected + "." + payload),
    { key, format: "jwk", dsaEncoding: "ieee-p1363" }, Buffer.from(jws.signature, "base64url"));
});
if (!isGood) throw new Error("The card has no valid signature.");
console.log("Verified:", agent);
END`;
}

function pin({ url, jwksPath }: AgentPageData, hasRoot: boolean): Step {
  const [path, file, flag] = hasRoot
    ? [`${TRUST_PATH}1.root.json`, "1.root.json", "--root"]
    : [jwksPath, "jwks.json", "--jwks"];
  const lasts = hasRoot
    ? "This root of trust follows every later rotation and revocation, so you save it once."
    : "These keys last through one rotation, so save them again after each.";
  return {
    title: "Pin the keys",
    explanation: [
      `Keep this file, and a later takeover of the host cannot fool you. ${lasts}`,
      "To protect the first download too, get the file from the agent's operator.",
    ],
    commands: {
      cardseal: `curl -fsS --compressed -o ${file} ${shellWord(url + path)}\n${CARDSEAL} ${shellWord(`${url}/`)} ${flag} ${file}`,
    },
  };
}

function extendedCard(url: string, card: Card): Step {
  const required = firstSchemes(card.securityRequirements);
  const { options, advice } = credentials(
    card,
    required.length > 0 ? required : Object.keys(card.securitySchemes ?? {}).slice(0, 1),
  );
  return {
    title: "Get your extended card",
    explanation: ["This is the card for you as a customer, and it is signed for you alone.", ...advice],
    commands: { curl: curl(url + CARD_CALLS["1.0"].path, ...options) },
  };
}

/** Where a message goes and what its request holds, in each binding and generation of A2A. */
function messageCall(entry: AgentInterface, text: string): { url: string; body: object } {
  const { url, tenant, protocolBinding } = entry;
  const messageId = crypto.randomUUID();
  const message = { messageId, role: "ROLE_USER", parts: [{ text }] };
  const isOlder = generationOf(entry) === "0.3";
  if (protocolBinding === "JSONRPC") {
    const older = { kind: "message", messageId, role: "user", parts: [{ kind: "text", text }] };
    const call = isOlder
      ? { method: "message/send", params: { message: older } }
      : { method: "SendMessage", params: { tenant, message } };
    return { url, body: { jsonrpc: "2.0", id: 1, ...call } };
  }
  const prefix = isOlder ? "/v1" : tenant ? `/${encodeURIComponent(tenant)}` : "";
  const body = { message: isOlder ? { messageId, role: "ROLE_USER", content: [{ text }] } : message };
  return { url: url.replace(/\/?(?=[?#]|$)/, () => `${prefix}/message:send`), body };
}

function sendMessage(card: Card, entry: AgentInterface): Step {
  const [skill] = card.skills;
  const { url, body } = messageCall(entry, skill?.examples?.[0] ?? "Hello");
  const { options, advice } = credentials(card, [
    ...firstSchemes(card.securityRequirements),
    ...firstSchemes(skill?.securityRequirements),
  ]);
  const required = (card.capabilities.extensions ?? []).flatMap(({ uri, required }) => (required ? uri : []));
  const headers = [
    `A2A-Version: ${entry.protocolVersion}`,
    "Content-Type: application/json",
    ...(required.length > 0
      ? [`${CARD_CALLS[generationOf(entry)].extensionsHeader}: ${required.join(",")}`]
      : []),
  ];
  // As escapes, invisible characters reach the agent unchanged, and the reader sees all that is pasted.
  const json = JSON.stringify(body, null, 2).replace(/(?!\n)[\p{C}\u2028\u2029]/gu, escapeUnits);
  return {
    title: "Send a message",
    explanation: [
      "This is a real call, and the agent will act on it. Put your own request in place of the example.",
      ...advice,
    ],
    commands: {
      curl: curl(
        url,
        ...options,
        ...headers.map((header) => `-H ${shellWord(header)}`),
        `-d ${shellWord(json)}`,
      ),
    },
  };
}

/** `card` is given only once it is verified, because a forged card could lead a credential to its forger. */
export function commandsFor(data: AgentPageData, hasRoot: boolean, card: Card | undefined): Step[] {
  const entry = card?.supportedInterfaces.find(({ protocolBinding }) =>
    HTTP_BINDINGS.includes(protocolBinding),
  );
  return [
    {
      title: "Fetch the card",
      explanation: ["The card describes the agent to your client. Anyone may fetch it."],
      commands: { curl: curl(data.url + WELL_KNOWN.card, ASKS_FOR_V1) },
    },
    {
      title: "Verify it",
      explanation: [
        "Check the signature on your own machine, against the keys that the agent publishes.",
        "This needs the cardseal package, which the agent's operator can give you.",
      ],
      commands: { cardseal: `${CARDSEAL} ${shellWord(`${data.url}/`)}`, "Node.js": verifyWithNode(data) },
    },
    pin(data, hasRoot),
    ...(card?.capabilities.extendedAgentCard ? [extendedCard(data.url, card)] : []),
    ...(card && entry ? [sendMessage(card, entry)] : []),
  ];
}
