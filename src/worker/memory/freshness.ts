import { holds, SECOND } from "../../base/time.ts";
import type { Call } from "./shared-call.ts";

/** Nothing is served to a tenant unless the object has confirmed it within this time. */
const STALE_AFTER = 30 * SECOND;
const REFRESH_AFTER = 10 * SECOND;
/** How many changed names, and from how many answers, an isolate keeps track of. */
const KEPT = { names: 20_000, answers: 1000 };
const NEVER = Number.NEGATIVE_INFINITY;

/** How far an isolate may trust what it remembers of the object. */
export interface Freshness {
  /** The last call that ended, with an answer or without. */
  ended: Call;
  /** When the last call that was answered began. */
  confirmedAt: number;
  /** The store's revision in that answer. */
  tenants: number;
  /** The names that recent answers reported as changed, oldest first. */
  changes: readonly { call: number; names: ReadonlySet<string> }[];
  /** Whatever was looked up before the call with this number may have changed without the isolate knowing. */
  horizon: number;
}

/** Something that was decided from the store's records. It was last known to be current at `call`. */
export interface Memo {
  names: readonly string[];
  call: number;
}

export type Event =
  | { type: "answered"; call: Call; tenants: number; changed: readonly string[] | undefined }
  | { type: "failed"; call: Call }
  /** Something has changed, and this isolate could not learn what. */
  | { type: "doubt" };

export const COLD: Freshness = {
  ended: { number: 0, at: NEVER },
  confirmedAt: NEVER,
  tenants: -1,
  changes: [],
  horizon: 0,
};

/** The state machine. It never alters `state`, and returns it as it is if a later answer has overtaken this one. */
export function advance(state: Freshness, event: Event): Freshness {
  if (event.type === "doubt") return { ...state, confirmedAt: NEVER, ended: { ...state.ended, at: NEVER } };
  const { call } = event;
  if (call.number <= state.ended.number) return state;
  // A confirmation from the future shows that the clock has stepped back, and must not count when its time comes round.
  if (event.type === "failed")
    return { ...state, ended: call, confirmedAt: state.confirmedAt > call.at ? NEVER : state.confirmedAt };

  const confirmed = { ...state, ended: call, confirmedAt: call.at, tenants: event.tenants };
  if (event.changed === undefined) return { ...confirmed, changes: [], horizon: call.number };
  if (event.changed.length === 0) return confirmed;
  const changes = [...state.changes, { call: call.number, names: new Set(event.changed) }];
  let count = 0;
  const dropped = changes.findLastIndex(({ names }, i) => {
    count += names.size;
    return count > KEPT.names || changes.length - i > KEPT.answers;
  });
  return {
    ...confirmed,
    changes: changes.slice(dropped + 1),
    horizon: changes[dropped]?.call ?? state.horizon,
  };
}

function isWithin(limit: number, since: number, now: number): boolean {
  return holds({ from: since, until: since + limit }, now);
}

/** Whether the object has confirmed the signing keys and `changes` within `limit`. */
export function isConfirmed({ confirmedAt }: Freshness, now: number, limit = STALE_AFTER): boolean {
  return isWithin(limit, confirmedAt, now);
}

/** Whether the publication has been checked within `limit`, with the object or else with KV. */
export function isChecked({ ended }: Freshness, now: number, limit = STALE_AFTER): boolean {
  return isWithin(limit, ended.at, now);
}

export function wantsRefresh(state: Freshness, now: number): boolean {
  return !isChecked(state, now, REFRESH_AFTER);
}

/** Whether a memo is still current, which is so if no later answer has named any of its names. */
export function isCurrent({ changes, horizon }: Freshness, { names, call }: Memo): boolean {
  const since = changes.slice(changes.findLastIndex((change) => change.call <= call) + 1);
  return call >= horizon && !since.some((change) => names.some((name) => change.names.has(name)));
}
