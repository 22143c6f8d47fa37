// The greeter as a Worker, on Hono. Run it with `npx wrangler dev --port 9000` in this folder.
import { CallerError, verifyCaller } from "cardseal/agent";
import { Hono } from "hono";

function answer(skill, { tenant, skills }) {
  // A message names no skill, so the agent works out which one is meant, and checks that.
  if (!skills.includes(skill)) return "That skill is not on your card.";
  return skill === "shout" ? `HELLO, ${tenant.toUpperCase()}!` : `Hello, ${tenant}.`;
}

const app = new Hono();

app.post("/a2a", async (c) => {
  const caller = await verifyCaller(c.req.raw.headers, { url: c.env.AGENT_URL });
  const { id, method, params } = await c.req.json();
  if (method !== "SendMessage") {
    const [code, message] = method === "GetTask" ? [-32001, "Task not found"] : [-32601, "Method not found"];
    return c.json({ jsonrpc: "2.0", id, error: { code, message } });
  }
  const text = answer(params.message.parts[0]?.text, caller);
  const message = { messageId: crypto.randomUUID(), role: "ROLE_AGENT", parts: [{ text }] };
  return c.json({ jsonrpc: "2.0", id, result: { message } });
});

app.onError((error, c) =>
  error instanceof CallerError ? c.text(error.message, error.status) : c.text("Bad request", 400),
);

export default app;
