import { showAgent } from "./agent-page.ts";
import type { AgentPageData, IndexPageData } from "./data.ts";
import { showIndex } from "./index-page.ts";

const main = document.querySelector("main") as HTMLElement;
const data: AgentPageData | IndexPageData = JSON.parse(document.getElementById("data")?.textContent ?? "");
if ("agents" in data) showIndex(main, data);
else showAgent(main, data);
