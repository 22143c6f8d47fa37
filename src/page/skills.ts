import type { Card, Skill } from "../card/types.ts";
import { needs } from "./access.ts";
import { skillAnchor } from "./data.ts";
import { anchor, code, disclosure, element, facts, list, section } from "./dom.ts";
import { searchable, searchBox } from "./search.ts";
import { chips, phrase, prose } from "./text.ts";

/** Up to this many skills are shown unfolded. More are folded, and get a filter. */
const FEW = 6;

function skillRow(skill: Skill): HTMLDetailsElement {
  const id = skillAnchor(skill.id);
  const row = disclosure(
    "skill",
    [element("h3", "", prose(skill.name)), element("span", "preview", phrase(skill.description))],
    prose(skill.description),
    facts({
      Id: anchor(`#${id}`, code(skill.id)),
      Tags: chips(skill.tags),
      Examples:
        skill.examples &&
        list(
          "examples",
          skill.examples.map((example) => prose(example)),
        ),
      Takes: skill.inputModes && chips(skill.inputModes),
      Returns: skill.outputModes && chips(skill.outputModes),
      Needs: skill.securityRequirements && needs(skill.securityRequirements),
    }),
  );
  return Object.assign(row, { id });
}

export function skills(card: Card): HTMLElement {
  const rows = card.skills.map((skill) => ({
    node: skillRow(skill),
    text: searchable(skill.id, skill.name, skill.description, ...skill.tags, ...(skill.examples ?? [])),
  }));
  for (const { node } of rows) node.open = rows.length <= FEW;
  const filter =
    rows.length > FEW &&
    searchBox("Filter the skills", (matches) => {
      const found = new Set(rows.filter(({ text }) => matches(text)));
      for (const row of rows) Object.assign(row.node, { hidden: !found.has(row), open: found.size <= FEW });
      return found.size === rows.length ? `${rows.length} skills` : `${found.size} of ${rows.length} skills`;
    });
  return section(
    "Skills",
    "What you can ask this agent to do.",
    filter,
    element("div", "rows", ...rows.map(({ node }) => node)),
  );
}
