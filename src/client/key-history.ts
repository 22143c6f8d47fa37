import type { KeyHistory, KeyHistoryEntry } from "../api/publication.ts";
import { isObject, type JsonObject } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { WELL_KNOWN } from "../card/urls.ts";
import { agentUrl, below } from "./agent-url.ts";
import { CardError } from "./errors.ts";
import { download, type Fetch, requireOk } from "./http.ts";
import { decodeObject } from "./parse.ts";

export function asKeyHistory(document: JsonObject, what: string): KeyHistory {
  if (Array.isArray(document.history) && document.history.every(isObject))
    return document as unknown as KeyHistory;
  throw new CardError("malformed", `${what} is not a key history.`);
}

/** What the agent's key history says of one key. It is undefined if the agent has never had that key. */
export async function fetchKeyEntry(
  agent: string,
  kid: string,
  fetch: Fetch | undefined,
): Promise<KeyHistoryEntry | undefined> {
  const read = async (search: string): Promise<KeyHistory> => {
    const url = below(agentUrl(agent).base, WELL_KNOWN.keyHistory + search);
    const answer = await download(url, { limit: LIMITS.configFileBytes, fetch });
    requireOk(answer, url);
    return asKeyHistory(decodeObject(answer.bytes, url.href), url.href);
  };
  const entryIn = ({ history }: KeyHistory): KeyHistoryEntry | undefined =>
    history.find((entry) => entry.kid === kid);
  const recent = await read("");
  return entryIn(recent) ?? (recent.more && entryIn(await read(`?kid=${kid}`)));
}
