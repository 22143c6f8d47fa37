import { script, style } from "#built";
import { siteTitle } from "../card/catalog.ts";
import { CATALOG, WELL_KNOWN } from "../card/urls.ts";
import type { Config } from "../config/config.ts";
import type { Agent } from "../tenants/site.ts";
import type { AgentPageData, IndexPageData } from "./data.ts";

/** A page runs its own script and style, talks to its own origin, and does nothing else. */
export const PAGE_HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": `default-src 'none'; script-src '${script.hash}'; style-src '${style.hash}'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'`,
  "referrer-policy": "no-referrer",
};

function escapeHtml(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** `json` is the address of the same content for a reader who has no JavaScript. */
function pageHtml(title: string, kind: string, json: string, data: AgentPageData | IndexPageData): string {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>${escapeHtml(title)} · ${kind}</title>
<style>${style.text}</style>
<main>
<header><p class="kind">${kind}</p><h1>${escapeHtml(title)}</h1></header>
<noscript><p>This page needs JavaScript. <a href="${escapeHtml(json)}">Read it as JSON.</a></p></noscript>
</main>
<script type="application/json" id="data">${JSON.stringify(data).replaceAll("<", "\\u003c")}</script>
<script>${script.text}</script>
</html>`;
}

/** The script fetches the card and draws what it has verified, so a reader sees what was signed. */
export function agentPageHtml({ url, card }: Agent, config: Config): string {
  const index = config.hasCatalog ? config.url + CATALOG.page : undefined;
  return pageHtml(card.name, "A2A agent", url + WELL_KNOWN.card, { url, jwksPath: config.paths.jwks, index });
}

/** The index holds every public agent's skills, because its CSP lets it fetch no card from another host. */
export function indexPageHtml(config: Config): string {
  const published = config.agents.filter((agent) => !agent.private);
  const agents = published.map(({ url, card }) => ({
    url,
    name: card.name,
    description: card.description,
    skills: card.skills.map(({ id, name, description, tags }) => ({ id, name, description, tags })),
  }));
  const catalog = config.url + CATALOG.ai;
  const title = siteTitle(new URL(config.publicUrl).hostname, published);
  return pageHtml(title, "A2A agents", catalog, { catalog, agents });
}
