// A card's own texts, which may be in any script and may have several lines.
import { element, list } from "./dom.ts";

const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;

/** The direction of most of its words. `dir="auto"` goes by the first letter, and so misreads Arabic that starts with "API". */
function directionOf(text: string): "rtl" | "ltr" | "auto" {
  const words = text.split(/\s+/).filter((word) => /\p{L}/u.test(word));
  const lead = 2 * words.filter((word) => RIGHT_TO_LEFT.test(word)).length - words.length;
  return lead === 0 ? "auto" : lead > 0 ? "rtl" : "ltr";
}

/** A short text, which cannot reorder the words around it. */
export function phrase(text: string): HTMLElement {
  return Object.assign(element("bdi", "", text), { dir: directionOf(text) });
}

/** A longer text, with each of its lines in its own direction. */
export function prose(text: string, className = ""): HTMLElement {
  const lines = text
    .split(/(?<=\n)/)
    .map((line) => Object.assign(element("span", "", line), { dir: directionOf(line) }));
  return element("span", `prose ${className}`, ...lines);
}

export function chips(labels: readonly string[]): HTMLElement {
  return list("chips", labels.map(phrase));
}
