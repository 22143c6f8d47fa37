/** Times and durations are milliseconds everywhere, except on the wire. */
export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export function iso(time: number): string;
export function iso(time: number | undefined): string | null;
export function iso(time: number | undefined): string | null {
  return time === undefined ? null : new Date(time).toISOString();
}

/** Drops the fraction of a second from an ISO time. */
export function toTheSecond(time: string): string {
  return time.replace(/\.\d+Z$/, "Z");
}

export function seconds(time: number): number {
  return Math.floor(time / SECOND);
}

/** A duration for people, rounded up. */
export function spoken(duration: number): string {
  const units = [
    [DAY, "day"],
    [HOUR, "hour"],
    [MINUTE, "minute"],
  ] as const;
  const [size, name] = units.find(([unit]) => duration >= 2 * unit) ?? [SECOND, "second"];
  const count = Math.max(0, Math.ceil(duration / size));
  return `${count} ${name}${count === 1 ? "" : "s"}`;
}

/** The time in which a copy may be used: from when it was asked for, until it must be asked for again. */
export interface Lease {
  from: number;
  until: number;
}

/**
 * Whether a lease covers `now`. If the clock has stepped back behind `from`, the copy's age is unknown, so it counts
 * as stale.
 */
export function holds({ from, until }: Lease, now: number): boolean {
  return from <= now && now < until;
}
