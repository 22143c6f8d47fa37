import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/setup.ts",
    // These limits only end a test that hangs. No test should fail because the machine is busy.
    testTimeout: process.env.CARDSEAL_TEST_FULL ? 900_000 : 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 15_000 } },
    slowTestThreshold: 15_000,
    // Files share their processes, so that each library is loaded once. There are more processes than cores, because many tests wait.
    isolate: false,
    maxWorkers: 4,
    // Keeps wrangler and Miniflare off the network, and the CLI's output the same everywhere.
    env: {
      WRANGLER_SEND_METRICS: "false",
      WRANGLER_SEND_ERROR_REPORTS: "false",
      WRANGLER_HIDE_BANNER: "true",
      CLOUDFLARE_CF_FETCH_ENABLED: "false",
      CARDSEAL_ADMIN_TOKEN: "",
      CARDSEAL_MASTER_KEY: "",
      CARDSEAL_ROOT_PASSPHRASE: "",
      GITHUB_ACTIONS: "",
      // Node would read these certificates at every start, and the quick tests reach only loopback.
      ...(!process.env.CARDSEAL_TEST_FULL && { NODE_EXTRA_CA_CERTS: "" }),
    },
  },
});
