import type { KeyList } from "../api/results.ts";
import { toTheSecond } from "../base/time.ts";
import { type Piece, print } from "./terminal.ts";

type Key = KeyList["keys"][number];

const WIDTH = 28;
const ENDED_SHOWN = 8;
const COLORS = { next: "cyan", active: "green", retiring: "yellow", retired: "dim", revoked: "red" } as const;

/** The times at which a key enters each phase, past and planned, with the phase's mark. */
function phasesOf(key: Key, nextRotation: string): [from: number, mark: string][] {
  const plannedEnd =
    key.state === "retiring" ? ([key.signedUntil ?? "", key.cosignUntil ?? ""].sort()[1] ?? null) : null;
  const phases: [string | null, string][] = [
    [key.createdAt, "░"],
    [key.state === "next" ? nextRotation : key.activatedAt, "█"],
    [key.state === "active" ? nextRotation : key.rotatedAt, "▓"],
    [key.cosignUntil, "░"],
    [key.endedAt ?? plannedEnd, " "],
  ];
  return phases.flatMap(([time, mark]) => (time === null ? [] : [[Date.parse(time), mark]]));
}

function story(key: Key, { now, nextRotation }: KeyList): string {
  const at = (time: string | null): string => toTheSecond(time ?? "");
  if (key.state === "next") return key.readyAt > now ? `ready at ${at(key.readyAt)}` : "ready";
  if (key.state === "active") return `signs until ${at(nextRotation)}`;
  if (key.state === "retiring")
    return key.signing ? `co-signs until ${at(key.cosignUntil)}` : `published until ${at(key.signedUntil)}`;
  return key.state === "revoked" ? `${at(key.revokedAt)}: ${key.reason}` : at(key.endedAt);
}

/** Draws each key's life, from the oldest shown to a little past the next rotation. */
export function printTimeline(ring: KeyList): void {
  const hidden = new Set(ring.keys.filter(({ endedAt }) => endedAt !== null).slice(0, -ENDED_SHOWN));
  const keys = ring.keys.filter((key) => !hidden.has(key));
  const start = Math.min(...keys.map(({ createdAt }) => Date.parse(createdAt)));
  const step = (1.15 * (Math.max(Date.parse(ring.nextRotation), Date.parse(ring.now)) - start) + 1) / WIDTH;
  const columnOf = (time: number): number => Math.floor((time - start) / step);

  print([
    "dim",
    `${"KID".padEnd(44)}${"STATE".padEnd(9)}${"ALG".padEnd(6)}${"↓ now".padStart(columnOf(Date.parse(ring.now)) + 5)}`,
  ]);
  for (const key of keys) {
    const phases = phasesOf(key, ring.nextRotation);
    const cells = Array.from({ length: WIDTH }, (_, column) => {
      if (key.revokedAt && column === columnOf(Date.parse(key.endedAt ?? key.revokedAt))) return "✕";
      if (key.endedAt && column > columnOf(Date.parse(key.endedAt))) return " ";
      // A key that lived for less than one column still shows in it.
      return phases.findLast(([from, mark]) => columnOf(from) + Number(mark === " ") <= column)?.[1] ?? " ";
    });
    const color = COLORS[key.state];
    const state: Piece = [color, key.state.padEnd(9)];
    print(`${key.kid} `, state, key.alg.padEnd(6), [color, cells.join("")], ` ${story(key, ring)}`);
  }
  print([
    "dim",
    `░ published  █ signs  ▓ co-signs  ✕ revoked${hidden.size > 0 ? `  (${hidden.size} older in --json)` : ""}`,
  ]);
}
