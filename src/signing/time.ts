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
