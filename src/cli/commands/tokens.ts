import { quote } from "../../base/json.ts";
import { toTheSecond } from "../../base/time.ts";
import { AdminClient, type AdminOptions } from "../admin-client.ts";
import { confirm } from "../prompt.ts";
import { present, print, printTable, say } from "../terminal.ts";
import { readExpiry } from "../times.ts";

export async function create(
  name: string,
  options: AdminOptions & { role: string; expires?: string },
): Promise<void> {
  const body = { name, role: options.role, expires: readExpiry(options.expires) };
  const created = await (await AdminClient.connect(options)).call("createToken", {}, body);
  present(options, created, () => {
    print(created.token);
    say(
      `This token is shown only now. It has the role ${created.role}, and ${created.expiresAt ? `expires at ${toTheSecond(created.expiresAt)}` : "never expires"}.`,
    );
  });
}

export async function list(options: AdminOptions): Promise<void> {
  const { tokens } = await (await AdminClient.connect(options)).call("listTokens");
  present(options, { tokens }, () => {
    const rows = tokens.map(({ name, role, createdAt, createdBy, expiresAt }) => [
      name,
      role,
      toTheSecond(createdAt),
      createdBy,
      toTheSecond(expiresAt ?? "never"),
    ]);
    printTable(["NAME", "ROLE", "MADE", "BY", "EXPIRES"], rows);
  });
}

export async function revoke(name: string, options: AdminOptions): Promise<void> {
  const admin = await AdminClient.connect(options);
  await confirm(`This revokes the admin token ${quote(name)}, for good.`, options);
  present(options, await admin.call("revokeToken", { name }), () =>
    say(`Revoked ${quote(name)}. It is refused from now on.`),
  );
}
