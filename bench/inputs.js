import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { call } from "./load.js";

const WORDS = {
  english:
    "compare quote order invoice carrier pallet route customs tariff delivery estimate contract supplier warehouse",
  japanese: "見積 比較 注文 請求書 配送 在庫 納期 関税 契約 倉庫 価格 検索 確認 作成",
};

/** A card of about `bytes` as served. The Japanese one also has a requirement without scopes, so it needs three signatures. */
export function cardOf(bytes, language = "english") {
  const words = WORDS[language].split(" ");
  const phrase = (seed, length) =>
    Array.from({ length }, (_, i) => words[(seed * 7 + i * i + i) % words.length]).join(" ");
  const flows = {
    clientCredentials: { tokenUrl: "https://login.cardseal.dev/token", scopes: { read: "Read" } },
  };
  const card = {
    name: "Benchmark agent",
    description: phrase(0, 14),
    version: "1.0.0",
    supportedInterfaces: [
      { url: "https://agent.cardseal.dev/a2a", protocolBinding: "JSONRPC", protocolVersion: "1.0" },
    ],
    capabilities: { streaming: true, extendedAgentCard: true },
    securitySchemes: {
      oauth: { oauth2SecurityScheme: { flows } },
      key: { apiKeySecurityScheme: { location: "header", name: "X-API-Key" } },
    },
    securityRequirements:
      language === "english"
        ? undefined
        : [{ schemes: { oauth: { list: ["read"] } } }, { schemes: { key: {} } }],
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["application/json"],
    skills: [],
  };
  for (let i = 0, size = 900 + JSON.stringify(card.securitySchemes).length; size < bytes - 150; i++) {
    card.skills.push({
      id: `skill-${i}`,
      name: phrase(i, 2),
      description: phrase(i + 1, 18),
      tags: [words[i % 5], words[5 + (i % 9)]],
      examples: [phrase(i + 2, 8)],
    });
    size += Buffer.byteLength(JSON.stringify(card.skills[i])) + 1;
  }
  return JSON.parse(JSON.stringify(card));
}

export const ownSkill = (id) => ({
  id: `for-${id}`,
  name: "Private catalogue",
  description: `Searches the catalogue of ${id}.`,
  tags: ["private"],
});
export const keyOf = (id, n = 0) => `bench-key-${n}-of-${id}`;

/** Each tenant has a card of its own, and `keys` API keys. */
export function tenantOf(id, keys = 1) {
  const apiKeys = Array.from(
    { length: keys },
    (_, n) => `sha256:${createHash("sha256").update(keyOf(id, n)).digest("hex")}`,
  );
  return { apiKeys, card: { skills: [ownSkill(id)] } };
}

export const ids = (count) => Array.from({ length: count }, (_, i) => `t${i}`);

export const CARD_CALL = '{"jsonrpc":"2.0","id":1,"method":"GetExtendedAgentCard","params":{}}';

export function cardCall(id, headers, more = {}) {
  return call("/a2a", {
    body: CARD_CALL,
    headers: { "a2a-version": "1.0", ...headers },
    marker: `"for-${id}"`,
    ...more,
  });
}

/** An identity provider's JWKS, and calls for the extended card with its RS256 tokens. */
export async function startIssuer() {
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const jwks = JSON.stringify({ keys: [{ ...publicKey.export({ format: "jwk" }), kid: "1", alg: "RS256" }] });
  const server = createServer((_, response) => response.end(jwks))
    .listen(0, "127.0.0.1")
    .unref();
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const made = [];
  function bearers(count) {
    for (const id of ids(count).slice(made.length)) {
      const input = `${encode({ alg: "RS256", kid: "1" })}.${encode({ iss: url, aud: "agent", sub: `user@${id}`, org: id, scope: "read", exp: Math.floor(Date.now() / 1000) + 86400 })}`;
      made.push({
        authorization: `Bearer ${input}.${sign("sha256", Buffer.from(input), privateKey).toString("base64url")}`,
      });
    }
    return made.slice(0, count);
  }
  return { url, bearers, calls: (count) => bearers(count).map((headers, i) => cardCall(`t${i}`, headers)) };
}
