import { dirname, join } from "node:path";
import { requireConfig } from "../files/config-file.ts";
import { loadDeployable, writeConfigModule } from "../files/project.ts";
import { readSource } from "../files/read.ts";
import { conclude } from "../findings.ts";
import type { Common } from "../terminal.ts";

export async function build(options: Common): Promise<void> {
  const file = requireConfig(options);
  const { config, findings } = await loadDeployable(await readSource(file), options);
  const output = join(dirname(file), ".cardseal", "config.js");
  if (!config) return conclude(findings, options, { heading: "Nothing was built" });
  writeConfigModule(output, config);
  conclude(findings, options, { heading: `Built ${output}`, more: { output } });
}
