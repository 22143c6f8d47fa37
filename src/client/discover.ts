import { WELL_KNOWN } from "../card/urls.ts";
import { agentUrl, below } from "./agent-url.ts";
import { type Download, type DownloadOptions, download, secureUrl } from "./http.ts";

export interface Discovered {
  url: URL;
  answer: Download;
}

function hasBodyLike(pattern: RegExp, { status, bytes }: Download): boolean {
  return status === 304 || (status === 200 && pattern.test(new TextDecoder().decode(bytes)));
}

const isLocked = ({ status }: Download): boolean => status === 401 || status === 403;

/**
 * Fetches an agent's card. If the well-known path has none, it tries the older path, and then the URL as it was given.
 * If there is no card anywhere, it returns the first answer. If that was a 404 and a later answer asks for a
 * credential, it returns the later one.
 */
export async function discover(asked: string | URL, options: DownloadOptions): Promise<Discovered> {
  const given = secureUrl(asked);
  const { base, card } = agentUrl(asked);
  let best = { url: card, answer: await download(card, options) };
  const { status } = best.answer;
  if (hasBodyLike(/^\s*\{/, best.answer) || card.href === given.href || status === 429 || status >= 500)
    return best;
  const mayBeCard = base.pathname !== "/" && given.pathname.replace(/\/*$/, "/") === base.pathname;
  // If the current card needs a credential, one that was left at the older path would make the agent look open.
  const older = isLocked(best.answer) ? [] : [below(base, WELL_KNOWN.olderCard)];
  for (const url of [...older, ...(mayBeCard ? [given] : [])]) {
    const answer = await download(url, options).catch(() => undefined);
    if (answer && hasBodyLike(/^\s*\{.*"(skills|capabilities)"/s, answer)) return { url, answer };
    if (answer && isLocked(answer) && best.answer.status === 404) best = { url, answer };
  }
  return best;
}
