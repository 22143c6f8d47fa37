// Writes the docs that are made from the code. A test fails when the committed ones differ.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { openApiDocument } from "../dist/api/openapi.js";
import { configJsonSchema } from "../dist/config/json-schema.js";
import { RULES } from "../dist/config/rules/table.js";

function ruleTable(level) {
  const cell = (text) => text.replaceAll("|", "\\|").replaceAll("<", "&lt;");
  const rows = RULES.filter((rule) => rule.level === level).map(
    ({ id, structural, about, fix }) =>
      `| \`${id}\`${structural ? " †" : ""} | ${cell(about)} | ${cell(fix)} |`,
  );
  return ["| Rule | Finds | Fix |", "| --- | --- | --- |", ...rows].join("\n");
}

const rules = `# Rules

<!-- Made from the rule table by \`npm run docs\`. -->

\`cardseal check\` runs these rules on a config or a card, with no network. An error also stops \`build\`,
\`dev\` and any admin write, whether it is in a card or in an overlay. Each finding has a file, a line, a column, an excerpt and a fix.
\`--json\` prints them as data, and under GitHub Actions they also become annotations.

A config turns a rule off with \`lint: { ignore: [rule-id] }\`. Rules marked † cannot be
turned off, because a card or a config that breaks one cannot be used at all. They are also the only ones for which \`import\` and \`diff\` refuse a card.

Secrets are found by [secretlint](https://github.com/secretlint/secretlint) in the CLI, and by a short list of
patterns in the Worker. Neither can know every secret, and a secret that is found is never printed.

## Errors

${ruleTable("error")}

## Warnings

${ruleTable("warning")}

## Notes

A note tells you something that you may have no way to change. It needs no action and no \`lint.ignore\`.

${ruleTable("note")}
`;

const json = (value) => `${JSON.stringify(value, null, 2)}\n`;

export const GENERATED = {
  "docs/rules.md": rules,
  "docs/cardseal.schema.json": json(configJsonSchema()),
  "docs/openapi.json": json(openApiDocument()),
};

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [file, text] of Object.entries(GENERATED))
    writeFileSync(new URL(`../${file}`, import.meta.url), text);
}
