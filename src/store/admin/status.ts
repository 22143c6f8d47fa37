import type { Result } from "../../api/results.ts";
import { quote } from "../../base/json.ts";
import { DAY, iso } from "../../base/time.ts";
import { servicesOf } from "../../config/config.ts";
import { keyIn, rotationDue } from "../../keys/ring.ts";
import { shortDigest } from "../../tenants/schema.ts";
import { STORE_FORMAT } from "../database.ts";
import type { Store } from "../store.ts";
import { trustAlerts } from "../trust.ts";
import { liveTokens } from "./named-tokens.ts";

export function statusOf(store: Store, workerConfigId: string): Result<"status"> {
  const { config, env, publisher, fallback, tenants, recheck } = store;
  const { keys, period } = publisher.ring;
  recheck.step();
  const broken = recheck.broken();

  const problems: Result<"status">["problems"] = [];
  const note = (code: string, message: string): number => problems.push({ code, message });
  if (publisher.fault) note("master_key", publisher.fault);
  if (publisher.failure)
    note(
      "publishing",
      `The card could not be signed again, and that is being retried: ${publisher.failure.cause}`,
    );
  if (!period || period.expiresAt <= Date.now())
    note("no_card", "There is no valid signed card, so the public card answers 503.");
  if (fallback.pending && fallback.error)
    note("fallback", `KV has an older publication, and the write is being retried: ${fallback.error}`);
  if (workerConfigId !== config.id)
    note(
      "deploying",
      "The Durable Object still runs another config. That can last five minutes after a deploy.",
    );
  for (const auth of Object.values(config.auth)) {
    if (auth.type === "introspection" && !env[auth.clientSecretEnv]) {
      note(
        "client_secret",
        `${auth.clientSecretEnv} is not set. Set it with \`wrangler secret put ${auth.clientSecretEnv}\`.`,
      );
    }
  }
  const services = config.local ? [] : servicesOf(config).map(([, name]) => name);
  for (const service of new Set(services))
    if (!env[service])
      note("service_binding", `The Worker has no service binding ${service}. Add it to wrangler's config.`);
  const alerts = trustAlerts(publisher.trust, config.url, Date.now());
  for (const { code, message, isProblem } of alerts) if (isProblem) note(code, message);
  if (!recheck.done) note("checking", "The stored tenants are still being tried on this config. Ask again.");
  for (const { id, message } of broken)
    note("tenant", `The tenant ${quote(id)} cannot get its card. ${message}`);

  const root = publisher.trust.roots.at(-1)?.signed;
  const [inUse = null, ...removable] = publisher.fault ? [] : (publisher.vault?.ids ?? []);
  return {
    healthy: problems.length === 0,
    problems,
    warnings: [
      ...alerts.flatMap(({ isProblem, ...alert }) => (isProblem ? [] : alert)),
      ...expiryWarnings(store),
    ],
    format: STORE_FORMAT,
    publication: period
      ? { revision: publisher.revision, issuedAt: iso(period.issuedAt), expiresAt: iso(period.expiresAt) }
      : null,
    activeKey: keyIn(keys, "active")?.kid ?? null,
    nextRotation: period ? iso(rotationDue(keys, publisher.policy)) : null,
    root: root ? { version: root.version, expiresAt: root.expires } : null,
    masterKeys: { inUse, removable },
    fallbackPending: fallback.pending,
    tenants: {
      configured: Object.keys(config.tenants).length,
      stored: tenants.living,
      checked: recheck.done,
      broken,
    },
  };
}

const SOON = 14 * DAY;
const LISTED = 100;

/** Warns of the admin tokens, and of the first few API keys, that expire soon. */
function expiryWarnings({ db, config, tenants, directory }: Store): Result<"status">["warnings"] {
  const now = Date.now();
  const configured = Object.entries(config.tenants).flatMap(([id, { apiKeys = [] }]) =>
    apiKeys.flatMap(({ digest, expires }) => (expires ? { id, digest, expires: Date.parse(expires) } : [])),
  );
  const keys = [...configured, ...tenants.expiring(now, now + SOON, LISTED)].map(
    ({ id, digest, expires }) => ({
      code: "api_key_expires",
      what: `The API key ${shortDigest(digest)} of ${quote(id)}`,
      expires: directory.stored.isRevoked(digest) ? 0 : expires,
    }),
  );
  const tokens = liveTokens(db).map(({ name, expiresAt }) => ({
    code: "admin_token_expires",
    what: `The admin token ${quote(name)}`,
    expires: Date.parse(expiresAt ?? ""),
  }));
  return [...tokens, ...keys]
    .filter(({ expires }) => now < expires && expires <= now + SOON)
    .map(({ code, what, expires }) => ({ code, message: `${what} expires at ${iso(expires)}.` }));
}
