import type { Card } from "../card/types.ts";
import { WELL_KNOWN } from "../card/urls.ts";
import type { Fetch } from "../client/http.ts";
import { fetchKeyHistory } from "../client/receipt.ts";
import { verifyCard } from "../client/verify.ts";
import { code, day, element, json, section } from "./dom.ts";
import { cardSections } from "./sections.ts";
import { keyTimeline } from "./timeline.ts";

/** After a revocation, the browser's cached card and keys might not belong together. */
const revalidating: Fetch = (input, init) => fetch(input, { ...init, cache: "no-cache" });

function verdict(className: string, headline: string, ...detail: (Node | string)[]): HTMLElement {
  const node = element("p", `verdict ${className}`, element("strong", "", headline), " ", ...detail);
  node.role = "status";
  return node;
}

async function checkSignature(text: string, base: URL): Promise<HTMLElement> {
  try {
    const { kid, alg, expiresAt } = await verifyCard(text, { url: base, fetch: revalidating });
    const until = expiresAt ? `, until ${day(expiresAt)}` : "";
    return verdict(
      "good",
      "Signature verified in this browser.",
      "Signed by ",
      code(kid.slice(0, 12)),
      ` (${alg}), a key that ${base.host} publishes${until}.`,
    );
  } catch (error) {
    return verdict("bad", "Not verified. Do not rely on this card.", (error as Error).message);
  }
}

async function draw(main: HTMLElement): Promise<void> {
  const base = new URL(main.dataset.base ?? "/", location.origin);
  const response = await revalidating(new URL(`.${WELL_KNOWN.card}`, base), {
    headers: { "a2a-version": "1.0" },
  });
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  const text = await response.text();
  const card: Card = JSON.parse(text);
  const [checked, history] = await Promise.all([
    checkSignature(text, base),
    fetchKeyHistory(base, revalidating).catch(() => undefined),
  ]);
  main.replaceChildren(
    element(
      "header",
      "",
      element("p", "quiet", "A2A Agent Card"),
      element("h1", "", card.name),
      element("p", "lead", card.description),
      checked,
    ),
    ...cardSections(card),
    ...(history ? [keyTimeline(history)] : []),
    section(
      "JSON",
      "The card as a client gets it.",
      element("details", "", element("summary", "", "Show the full card"), json(card)),
    ),
  );
}

const main = document.querySelector("main") as HTMLElement;
draw(main).catch((error: Error) => main.append(verdict("bad", "The card could not be read.", error.message)));
