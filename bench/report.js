import { median } from "./load.js";

export function table(title, ...columns) {
  console.log(`\n## ${title}\n\n| ${columns.join(" | ")} |\n|${" --- |".repeat(columns.length)}`);
  return (...cells) => console.log(`| ${cells.join(" | ")} |`);
}

export const whole = (value) => Math.round(value).toLocaleString("en");
export const ms = (value) => `${value < 10 ? value.toFixed(1) : whole(value)} ms`;
export const times = (value) => `${value.toFixed(2)}x`;

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The median time of each piece of work, in milliseconds. They take turns. */
export async function inTurns(rounds, ...works) {
  const taken = works.map(() => []);
  for (let round = 0; round < rounds; round++)
    for (const [i, work] of works.entries()) taken[i].push(await timed(work));
  return taken.map(median);
}
