// The peer: @a2a-js/sdk on Express, signing and authenticating as its docs show.
import { readFileSync } from "node:fs";
import { AgentCard, AgentSkill, generateAgentCardSignature } from "@a2a-js/sdk";
import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler } from "@a2a-js/sdk/server/express";
import express from "express";
import { createRemoteJWKSet, generateKeyPair, jwtVerify } from "jose";
import { ownSkill } from "./inputs.js";

const { card: json, issuer, presigned, port } = JSON.parse(readFileSync(0, "utf8"));
const { privateKey } = await generateKeyPair("ES256");
const sign = generateAgentCardSignature(privateKey, {
  alg: "ES256",
  typ: "JOSE",
  kid: "1",
  jku: `${issuer}/jwks.json`,
});
const card = AgentCard.fromJSON(json);
const extended = async ({ user }) => ({
  ...card,
  skills: [...card.skills, AgentSkill.fromJSON(ownSkill(user.userName))],
});
const requestHandler = new DefaultRequestHandler(
  presigned ? await sign(card) : card,
  new InMemoryTaskStore(),
  {},
  undefined,
  undefined,
  undefined,
  extended,
  presigned ? undefined : sign,
);

const keys = createRemoteJWKSet(new URL(issuer));
async function userBuilder(request) {
  const { payload } = await jwtVerify(request.headers.authorization.slice("Bearer ".length), keys, {
    issuer,
    audience: "agent",
  });
  return { isAuthenticated: true, userName: payload.org };
}

express()
  .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }))
  .use("/a2a", jsonRpcHandler({ requestHandler, userBuilder }))
  .listen(port, "127.0.0.1", () => console.log("ready"));
