// The greeter on Express, with the official SDK. Run it with `node express.js`.
import { readFileSync } from "node:fs";
import { AgentCard, Message } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler } from "@a2a-js/sdk/server/express";
import { userBuilder } from "cardseal/agent";
import express from "express";

const { AGENT_URL = "http://127.0.0.1:8787", PORT = 9000 } = process.env;

function answer(skill, { tenant, skills }) {
  // A message names no skill, so the agent works out which one is meant, and checks that.
  if (!skills.includes(skill)) return "That skill is not on your card.";
  return skill === "shout" ? `HELLO, ${tenant.toUpperCase()}!` : `Hello, ${tenant}.`;
}

const executor = {
  async execute({ userMessage, contextId, context }, bus) {
    const text = answer(userMessage.parts[0]?.content.value, context.user.caller);
    const reply = { messageId: crypto.randomUUID(), contextId, role: "ROLE_AGENT", parts: [{ text }] };
    bus.publish(AgentEvent.message(Message.fromJSON(reply)));
    bus.finished();
  },
  async cancelTask() {},
};

const card = AgentCard.fromJSON(
  JSON.parse(readFileSync(new URL("agent-card.json", import.meta.url), "utf8")),
);
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);

express()
  .use("/a2a", jsonRpcHandler({ requestHandler, userBuilder: userBuilder({ url: AGENT_URL }) }))
  .listen(PORT, "127.0.0.1", () => console.log(`Listening on ${PORT}`));
