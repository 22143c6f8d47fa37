import { test } from "vitest";

/** `.ci/run` sets this to run every test at its full size. Without it, the tests are sized to finish quickly. */
export const IS_FULL = Boolean(process.env.CARDSEAL_TEST_FULL);

export const sized = (quick, full) => (IS_FULL ? full : quick);

/** A test that has no quick form: it needs a heavy load, many kills, a huge file or a long history, or it runs npm or wrangler. */
export const longTest = test.runIf(IS_FULL);

/** Settings for a property test: a fixed seed, and fewer runs outside `.ci/run`. */
export const runs = (full, quick = full / 10) => ({
  seed: Number(process.env.CARDSEAL_TEST_SEED ?? 20270102),
  numRuns: sized(quick, full),
});
