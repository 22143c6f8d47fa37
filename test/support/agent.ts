import { AgentCard, Message, Task, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler, restHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { endpoint } from "./cards.ts";

export const EVERY_INTERFACE = [
  endpoint(),
  endpoint("HTTP+JSON", "1.0", "/rest"),
  endpoint("JSONRPC", "0.3"),
  endpoint("HTTP+JSON", "0.3", "/rest"),
];

/**
 * An agent on the official SDK that echoes what it is sent. Sent "slowly", it opens a task and
 * finishes it only once `release` is called.
 */
export function sdkAgent(
  card,
  { before = [], echoesExtensions = true, userBuilder = UserBuilder.noAuthentication } = {},
) {
  const agent = { release: () => {} };
  const executor = {
    async execute({ userMessage, taskId, contextId, context }, bus) {
      if (echoesExtensions)
        for (const uri of context.requestedExtensions ?? []) context.addActivatedExtension(uri);
      const text = userMessage.parts[0].content.value;
      if (text === "slowly") {
        bus.publish(
          AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } })),
        );
        await new Promise((resolve) => {
          agent.release = resolve;
        });
        bus.publish(
          AgentEvent.statusUpdate(
            TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: { state: "TASK_STATE_COMPLETED" } }),
          ),
        );
      } else {
        bus.publish(
          AgentEvent.message(
            Message.fromJSON({
              messageId: crypto.randomUUID(),
              contextId,
              role: "ROLE_AGENT",
              parts: [
                { text: `echo: ${text}${context.user?.caller ? `, for ${context.user.userName}` : ""}` },
              ],
            }),
          ),
        );
      }
      bus.finished();
    },
    async cancelTask() {},
  };
  const requestHandler = new DefaultRequestHandler(
    AgentCard.fromJSON(card),
    new InMemoryTaskStore(),
    executor,
  );
  const options = {
    requestHandler,
    userBuilder,
    legacyCompat: { enabled: true },
  };
  const app = express();
  for (const middleware of before) app.use(middleware);
  agent.app = app.use("/a2a", jsonRpcHandler(options)).use("/rest", restHandler(options));
  return agent;
}
