import type { KeyHistory, KeyHistoryEntry } from "../api/publication.ts";
import { SECOND } from "../base/time.ts";
import type { KeyState } from "../keys/ring.ts";
import { badge, disclosure, element, facts, list, paragraph, section, time } from "./dom.ts";
import type { Fetched } from "./fetching.ts";
import { searchable, searchBox } from "./search.ts";
import { copyable } from "./snippets.ts";
import { phrase } from "./text.ts";

const STATES: Record<KeyState, string> = {
  next: "Published ahead of its turn, and not signing yet.",
  active: "Signs the cards now.",
  retiring: "Replaced, but published until its last signature expires.",
  retired: "No longer published.",
  revoked: "Withdrawn. Do not trust what it signed.",
};
const EXPLANATION = "The agent's signing keys are replaced on a schedule. Each is published before it signs.";

type Signers = readonly { kid: string }[];

function keyRow(key: KeyHistoryEntry, signers: Signers, since: number): HTMLElement {
  const { kid, alg, state, from, signsFrom, until, revokedAt, reason } = key;
  const isSigner = signers.some((signer) => signer.kid === kid);
  return element(
    "li",
    "key",
    element(
      "div",
      "",
      badge(state, state),
      " ",
      badge("", alg),
      " ",
      isSigner && badge("good", "Signed this card"),
    ),
    copyable(kid, "the key id"),
    facts({
      Published: time(from),
      "First signed": signsFrom !== null && time(signsFrom),
      "Published until": until !== null && time(until),
      Revoked: revokedAt !== null && time(revokedAt),
      Reason: reason !== null && phrase(reason),
    }),
    lifeBar(key, since),
  );
}

/** A key's life, on a line that runs from `since` to now. */
function lifeBar({ state, from, signsFrom, until }: KeyHistoryEntry, since: number): HTMLElement {
  const now = Date.now();
  const share = (duration: number): string => `${(100 * Math.max(0, duration)) / (now - since)}%`;
  const span = (className: string, start: string, end: string | null): HTMLElement => {
    const node = element("span", className);
    const endsAt = end === null ? now : Date.parse(end);
    node.style.right = share(now - endsAt);
    node.style.width = share(endsAt - Math.max(since, Date.parse(start)));
    return node;
  };
  const spans = [span("next", from, signsFrom ?? until), signsFrom !== null && span(state, signsFrom, until)];
  return Object.assign(element("div", "life", ...spans), { ariaHidden: "true" });
}

function legend(since: number): HTMLElement {
  const states = Object.entries(STATES).map(([state, meaning]) =>
    element("span", "", badge(state, state), ` ${meaning}`),
  );
  return element(
    "div",
    "legend quiet",
    paragraph(
      "Each bar is a timeline from ",
      time(since),
      " to now. Blue is the time in which the key waited for its turn. From its first signature on, the bar has the colour of the key's state:",
    ),
    list("plain", states),
  );
}

/** The keys that are no longer published. `lookUp` finds one that is too old for the history to list. */
function earlierKeys(
  ended: readonly KeyHistoryEntry[],
  row: (key: KeyHistoryEntry) => HTMLElement,
  lookUp: ((kid: string) => Promise<Fetched<KeyHistory>>) | undefined,
): HTMLElement {
  const rows = element("ul", "rows");
  const unlisted: KeyHistoryEntry[] = [];
  const search = searchBox("Find a key by its id", async (matches, typed) => {
    const draw = (): number => {
      const found = [...ended, ...unlisted].filter(({ kid }) => matches(searchable(kid)));
      rows.replaceChildren(...found.map(row));
      return found.length;
    };
    if (draw() > 0 && typed) return "";
    if (!lookUp) return typed && "No earlier key has that id.";
    if (!/^[\w-]{43}$/.test(typed))
      return `These are the last ${ended.length}. For an older key, paste its whole id.`;
    const { value, failure } = await lookUp(typed);
    if (!value) return `That key could not be looked up: ${failure}.`;
    unlisted.push(...value.history);
    return draw() > 0 ? "" : "This agent has never had a key with that id.";
  });
  const revoked = ended.filter(({ state }) => state === "revoked").length;
  const title = `Earlier keys: ${ended.length}${lookUp ? " or more" : ""}, of which ${revoked} revoked`;
  return disclosure("", [title], search, rows);
}

export function keys(
  { value, failure }: Fetched<KeyHistory>,
  signers: Signers,
  lookUp: (kid: string) => Promise<Fetched<KeyHistory>>,
): HTMLElement {
  if (!value) {
    const message = `The key history could not be fetched: ${failure}. The check of the signature does not depend on it.`;
    return section("Keys", EXPLANATION, element("p", "verdict unsure", message));
  }
  const newestFirst = value.history.toReversed();
  const since = Math.min(Date.now() - SECOND, ...newestFirst.map(({ from }) => Date.parse(from)));
  const row = (key: KeyHistoryEntry): HTMLElement => keyRow(key, signers, since);
  const ended = newestFirst.filter(({ until }) => until !== null);
  return section(
    "Keys",
    EXPLANATION,
    element("ul", "rows", ...newestFirst.filter(({ until }) => until === null).map(row)),
    ended.length > 0 && earlierKeys(ended, row, value.more && lookUp),
    legend(since),
  );
}
