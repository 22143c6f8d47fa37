import { MAX_BATCH } from "../../api/operations.ts";
import type { Result } from "../../api/results.ts";
import { quote } from "../../base/json.ts";
import { AdminClient, type AdminOptions } from "../admin-client.ts";
import { Failure } from "../exit.ts";
import { confirm } from "../prompt.ts";
import { counted, present, printTable, say } from "../terminal.ts";

export async function allTenants(admin: AdminClient): Promise<Result<"listTenants">["tenants"]> {
  const all: Result<"listTenants">["tenants"] = [];
  for await (const { tenants } of admin.pages("listTenants", { limit: MAX_BATCH })) all.push(...tenants);
  return all;
}

export async function list(options: AdminOptions): Promise<void> {
  const tenants = await allTenants(await AdminClient.connect(options));
  present(options, { tenants }, () => {
    const rows = tenants.map(({ id, source, tenant }) => [
      id,
      source,
      tenant.disabled ? "disabled" : "enabled",
      String(tenant.apiKeys?.length ?? 0),
      tenant.profiles?.join(", ") ?? "",
      tenant.agents ? Object.keys(tenant.agents).join(", ") || "none" : "",
    ]);
    const hasAgents = tenants.some(({ tenant }) => tenant.agents);
    printTable(["ID", "KEPT IN", "STATE", "KEYS", "PROFILES", hasAgents ? "ONLY THESE AGENTS" : ""], rows);
    say(`${counted(tenants.length, "tenant")}.`);
  });
}

async function setDisabled(id: string, disabled: true | null, options: AdminOptions): Promise<void> {
  const tenant = await (await AdminClient.connect(options)).call("patchTenant", { id }, { disabled });
  present(options, { id, tenant }, () =>
    say(`${disabled ? "Suspended" : "Resumed"} ${quote(id)}. Every location follows within 30 seconds.`),
  );
}

export const suspend = (id: string, options: AdminOptions): Promise<void> => setDisabled(id, true, options);
export const resume = (id: string, options: AdminOptions): Promise<void> => setDisabled(id, null, options);

export async function remove(
  id: string,
  options: AdminOptions & { release?: boolean; forget?: boolean },
): Promise<void> {
  const admin = await AdminClient.connect(options);
  const { release, forget } = options;
  if (forget) {
    await confirm(
      `This deletes ${quote(id)}, locks it out, and erases its history. It cannot be undone.`,
      options,
    );
    return present(options, await admin.call("deleteTenant", { id, release, forget }), () =>
      say(`Forgot ${quote(id)}. Backups that you made before still hold it.`),
    );
  }
  const isUnlisted = await admin.call("getTenant", { id }).then(
    () => false,
    async (error: unknown) => {
      if (release || (await admin.call("applyTenants", { dryRun: true }, { delete: [id] })).deleted > 0)
        return !release;
      throw error;
    },
  );
  const [question, done] = release
    ? [`This drops the store's record of ${quote(id)}, and the config's tenant takes over.`, "Released"]
    : isUnlisted
      ? [
          `No tenant ${quote(id)} is listed. This locks out any caller of that name whom unlistedTenants admits.`,
          "No tenant of that name is listed, but callers are now locked out as",
        ]
      : [`This deletes ${quote(id)} with its keys, and locks it out.`, "Deleted"];
  await confirm(question, options);
  const result = await admin.call("deleteTenant", { id, release });
  present(options, result, () => say(`${done} ${quote(id)}. Every location follows within 30 seconds.`));
}

export async function create(
  id: string,
  options: AdminOptions & { profile?: string[]; agent?: string[] },
): Promise<void> {
  const admin = await AdminClient.connect(options);
  const { profile: profiles, agent: names } = options;
  const put = [
    { id, tenant: { profiles, agents: names && Object.fromEntries(names.map((name) => [name, {}])) } },
  ];
  const { created, accessChanges, revision } = await admin.call("applyTenants", { dryRun: true }, { put });
  if (created === 0)
    throw new Failure(
      "bad",
      `There is a tenant ${quote(id)} already. \`cardseal tenants apply\` changes one.`,
      "exists",
    );
  if (accessChanges.length > 0) await confirm(`${quote(id)} ${accessChanges[0]?.change}.`, options);
  await admin.call("applyTenants", { checkedAt: revision }, { put });
  present(options, put[0], () =>
    say(`Created ${quote(id)}. \`cardseal tenants issue-key\` gives it an API key.`),
  );
}
