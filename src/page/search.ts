import { element } from "./dom.ts";

/** Text as it is searched: in lower case and without accents. */
export function searchable(...texts: string[]): string {
  return texts.join(" ").normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

/** Says whether a `searchable` text has every word that was typed. */
export type Matcher = (text: string) => boolean;

/** A labelled search field. `show` updates the page, and returns the sentence that says how much it found. */
export function searchBox(
  label: string,
  show: (matches: Matcher, typed: string) => string | Promise<string>,
): HTMLElement {
  const input = Object.assign(element("input", ""), { type: "search", spellcheck: false, dir: "auto" });
  const outcome = Object.assign(element("p", "quiet"), { ariaLive: "polite" });
  const update = async (): Promise<void> => {
    const typed = input.value.trim();
    const words = searchable(typed).split(/\s+/);
    const sentence = await show((text) => words.every((word) => text.includes(word)), typed);
    if (typed === input.value.trim()) outcome.textContent = sentence;
  };
  input.oninput = update;
  update();
  return element("div", "search", element("label", "", label, input), outcome);
}
