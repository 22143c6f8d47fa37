import { WELL_KNOWN } from "../card/urls.ts";
import { type IndexPageData, type ListedAgent, skillAnchor } from "./data.ts";
import { anchor, code, element, list, quiet } from "./dom.ts";
import { searchable, searchBox } from "./search.ts";
import { phrase, prose } from "./text.ts";

const SKILLS_SHOWN = 6;

function agentTile({ name, description, url }: ListedAgent, skills: ListedAgent["skills"]): HTMLElement {
  const page = url + WELL_KNOWN.page;
  const links = skills
    .slice(0, SKILLS_SHOWN)
    .map(({ id, name }) => anchor(`${page}#${skillAnchor(id)}`, phrase(name)));
  const more =
    skills.length > SKILLS_SHOWN && anchor(`${page}#skills`, `and ${skills.length - SKILLS_SHOWN} more`);
  return element(
    "li",
    "panel",
    element("h2", "", anchor(page, prose(name))),
    code(`${url}/`),
    prose(description),
    list("chips", [...links, more]),
  );
}

/** Lists a site's public agents. A search narrows the list to the agents and the skills that match. */
export function showIndex(main: HTMLElement, { agents, catalog }: IndexPageData): void {
  const title = main.querySelector("h1") as HTMLElement;
  title.replaceChildren(prose(title.textContent ?? ""));
  const indexed = agents.map((agent) => ({
    agent,
    text: searchable(agent.name, agent.description),
    // With the agent's name in each skill's text, "billing refund" finds the refund skill of the billing agent.
    skillTexts: agent.skills.map(({ id, name, description, tags }) =>
      searchable(agent.name, id, name, description, ...tags),
    ),
  }));
  const tiles = element("ul", "tiles");
  const search = searchBox("Search the agents and their skills", (matches) => {
    const found = indexed.flatMap(({ agent, text, skillTexts }) => {
      const skills = agent.skills.filter((_, i) => matches(skillTexts[i] ?? ""));
      return skills.length > 0 || matches(text) ? agentTile(agent, skills) : [];
    });
    tiles.replaceChildren(...found);
    const all = `${agents.length} agent${agents.length === 1 ? "" : "s"}`;
    return found.length === agents.length ? all : `${found.length} of ${all}`;
  });
  main.className = "index";
  main.append(
    quiet(
      "This list is not signed. Each agent's own page verifies its card in your browser. Programs read the ",
      anchor(catalog, "catalog (JSON)"),
      ".",
    ),
    search,
    tiles,
  );
}
