import { SECOND } from "../base/time.ts";
import { WELL_KNOWN } from "../card/urls.ts";
import { access } from "./access.ts";
import { type Check, check } from "./check.ts";
import { commandsFor } from "./commands.ts";
import type { AgentPageData } from "./data.ts";
import { anchor, button, element, list, paragraph, quiet } from "./dom.ts";
import { fetchCard, fetchHistory, fetchKeys } from "./fetching.ts";
import { keys } from "./keys.ts";
import { connection, extensions, introduction, rawCard } from "./sections.ts";
import { skills } from "./skills.ts";
import { quickStart } from "./snippets.ts";
import { expired, PENDING, type Verdict, verdictOn } from "./verdict.ts";

/** Fetches the card, checks it, and draws it. It starts over when the signature expires, or when the reader asks. */
export function showAgent(main: HTMLElement, data: AgentPageData): void {
  const header = main.querySelector("header") as HTMLElement;
  const heading = [...header.children];
  const status = Object.assign(element("div", ""), { role: "status" });
  const banner = element(
    "div",
    "",
    status,
    button("Check again", () => load(PENDING)),
  );
  const content = element("div", "");
  const nav = Object.assign(element("nav", ""), { ariaLabel: "Sections" });
  main.before(nav);
  main.append(banner, documentLinks(data), content);
  let expiresAt: Date | undefined;
  let loads = 0;

  function announce({ tone, headline, detail }: Verdict): void {
    banner.className = `verdict ${tone}`;
    status.replaceChildren(element("div", "", paragraph(element("strong", "", headline)), ...detail));
  }

  function draw(sections: HTMLElement[]): void {
    content.replaceChildren(...sections);
    const links = sections.map(({ id, firstChild }) => anchor(`#${id}`, firstChild?.textContent ?? ""));
    nav.replaceChildren(list("", [data.index && anchor(data.index, "← All agents"), ...links]));
  }

  async function load(meanwhile: Verdict): Promise<void> {
    const turn = ++loads;
    expiresAt = undefined;
    announce(meanwhile);
    const [received, jwks, history] = await Promise.all([
      fetchCard(data),
      fetchKeys(data),
      fetchHistory(data),
    ]);
    const checked = await check(data.url, received, jwks);
    if (turn !== loads) return;
    announce(verdictOn(checked, data.url));
    const verified = checked.state === "verified" ? checked : undefined;
    expiresAt = verified?.expiresAt;
    const start = quickStart(commandsFor(data, history.value?.hasRoot === true, verified?.card));
    const rest = [keys(history, verified?.signers ?? [], (kid) => fetchHistory(data, kid))];
    if (received.value) rest.push(rawCard(received.value));
    const { intro, before, after } = cardParts(checked);
    header.replaceChildren(...(intro ?? heading));
    draw([...before, start, ...after, ...rest]);
    if (turn === 1) goToAnchor();
  }

  // A timer set for the expiry would fire late on a device that has slept meanwhile.
  setInterval(() => expiresAt && new Date() >= expiresAt && load(expired(expiresAt)), SECOND);
  addEventListener("hashchange", goToAnchor);
  load(PENDING);
}

/** The parts of the page that the card fills: its header, and the sections before and after the quick start. */
function cardParts({ card }: Check): { intro?: HTMLElement[]; before: HTMLElement[]; after: HTMLElement[] } {
  try {
    if (card)
      return {
        intro: introduction(card),
        before: [connection(card), access(card)],
        after: [skills(card), ...extensions(card)],
      };
  } catch {
    // A card that could not be checked may have any shape. The page then shows it only as JSON.
  }
  return { before: [], after: [] };
}

function documentLinks({ url, jwksPath }: AgentPageData): HTMLElement {
  const links = [
    anchor(url + WELL_KNOWN.card, "Card (JSON)"),
    anchor(url + jwksPath, "Public keys (JWKS)"),
    anchor(url + WELL_KNOWN.keyHistory, "Key history (JSON)"),
  ];
  return element("div", "documents", quiet("For programs:"), list("", links));
}

/** The browser looks for the anchor before the card is drawn, and does not open a skill that is folded or filtered out. */
function goToAnchor(): void {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) Object.assign(target, { open: true, hidden: false });
  target?.scrollIntoView();
}
