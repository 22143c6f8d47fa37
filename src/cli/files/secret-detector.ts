import { lintSource } from "@secretlint/core";
import { creator } from "@secretlint/secretlint-rule-preset-recommend";
import { SECRET } from "../../card/rules/errors.ts";
import type { TextFault } from "./source.ts";

/** Runs secretlint on a file as written, comments included. */
export async function detectSecrets(text: string): Promise<TextFault[]> {
  const { messages } = await lintSource({
    source: { content: text, filePath: "input.txt", contentType: "text" },
    options: { noPhysicFilePath: true, config: { rules: [{ id: "recommended", rule: creator }] } },
  });
  // secretlint's own messages quote the secret, so they are not used.
  return messages.map(({ range: [start, end], messageId }) => {
    return { rule: SECRET, start, end, message: `This looks like a secret (${messageId}).` };
  });
}
