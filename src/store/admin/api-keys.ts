import { invalid, Problem } from "../../api/problem.ts";
import { Report } from "../../base/findings.ts";
import { own, quote } from "../../base/json.ts";
import { parseWith } from "../../base/parse.ts";
import { shortDigest, tenantSchema } from "../../tenants/schema.ts";
import type { Handlers } from "../store.ts";
import { findTenant, refuseConfigured } from "./tenants.ts";
import { writeTenant } from "./write.ts";

export const API_KEY_HANDLERS: Handlers<"addApiKey" | "revokeApiKey"> = {
  addApiKey(store, request) {
    const { id } = request.params;
    const key = request.body;
    refuseConfigured(store, id);
    const { body: old } = findTenant(store, id, request.ifMatch);
    if (store.tenants.isRevoked(key.digest))
      throw new Problem(409, "key_revoked", "That key was revoked, which is for good. Issue another.");
    const apiKeys = [...(old.apiKeys ?? []).filter(({ digest }) => digest !== key.digest), key];
    const report = new Report();
    const tenant = parseWith(tenantSchema, { ...old, apiKeys }, [], report);
    if (!tenant) throw invalid(report.findings);
    const detail = { key: shortDigest(key.digest) };
    writeTenant(store, { type: "put", id, tenant, path: [] }, request, "tenant.add-key", detail);
    return findTenant(store, id);
  },

  revokeApiKey(store, { params: { id }, body: { key }, ifMatch, ...writer }) {
    const start = `sha256:${key.toLowerCase().replace(/^sha256:/, "")}`;
    // A key must be revocable even while its id is both in the config and in the store.
    const configured = store.directory.withoutRevokedKeys(own(store.config.tenants, id) ?? {});
    const meant = [findTenant(store, id, ifMatch).body, configured]
      .flatMap(({ apiKeys = [] }) => apiKeys)
      .filter(({ digest, label }) => label === key || (start.length >= 15 && digest.startsWith(start)));
    const [digest, another] = new Set(meant.map((match) => match.digest));
    if (digest === undefined) {
      const detail = `${quote(id)} has no live key with that label or digest. \`cardseal tenants show\` lists them.`;
      throw new Problem(404, "not_found", detail);
    }
    if (another) {
      const detail = `Several keys match, such as ${shortDigest(digest)} and ${shortDigest(another)}; the first is the older. Name one by its digest.`;
      throw new Problem(409, "ambiguous", detail);
    }
    writeTenant(store, { type: "revoke-key", id, digest }, writer, "tenant.revoke-key", {
      key: shortDigest(digest),
    });
    return { body: { revoked: digest } };
  },
};
