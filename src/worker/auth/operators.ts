import { Problem } from "../../api/problem.ts";
import { ADMIN_PREFIX } from "../../api/sync.ts";
import { credentialDigest } from "../../base/bytes.ts";
import { quote } from "../../base/json.ts";
import { KiB, LIMITS } from "../../base/limits.ts";
import { ROLES, type Role } from "../../base/roles.ts";
import { iso } from "../../base/time.ts";
import type { Admin } from "../../config/auth-schema.ts";
import { ADMIN_TOKEN, ADMIN_TOKEN_PREFIX, readSecretList } from "../../keys/secrets.ts";
import type { Replica } from "../memory/replica.ts";
import type { Visit } from "../visit.ts";
import { matchAdminToken } from "./admin-token.ts";
import { JwtChecker, parseJwt } from "./jwt.ts";

export interface Operator {
  /** The operator's name in the audit. */
  actor: string;
  role: Role;
}

/** Decides who is calling the admin API: the holder of the Worker's secret, of a named token, or of a provider's JWT. */
export class Operators {
  /** The providers, with the highest role first. */
  readonly #providers: { role: Role; checker: JwtChecker }[];

  constructor(
    admins: readonly Admin[],
    private readonly replica: Replica,
  ) {
    this.#providers = admins
      .map((admin) => ({ role: admin.role, checker: new JwtChecker(admin) }))
      .sort((a, b) => ROLES.indexOf(b.role) - ROLES.indexOf(a.role));
  }

  async authenticate(request: Request, visit: Visit): Promise<Operator> {
    const { values, fault } = readSecretList(ADMIN_TOKEN, visit.secret(ADMIN_TOKEN));
    if (!values) throw new Problem(503, "admin_token", fault);
    const [, token = ""] = /^Bearer +(\S+)$/i.exec(request.headers.get("authorization") ?? "") ?? [];
    const id = await matchAdminToken(token, values);
    if (id) return { actor: `token:${id}`, role: "admin" };
    visit.bytesHeld += 4 * KiB + token.length;
    const operator = token.startsWith(ADMIN_TOKEN_PREFIX)
      ? await this.#named(token, visit)
      : await this.#vouchedFor(token, visit);
    if (operator) return operator;
    throw new Problem(
      401,
      "unauthorized",
      `Send an admin token, such as the Worker's ${ADMIN_TOKEN}, as "Authorization: Bearer …".`,
    );
  }

  /**
   * Looks up a named token. The object is asked every time, so a revocation holds at once. The call is shared, so
   * guesses cannot flood the object.
   */
  async #named(token: string, visit: Visit): Promise<Operator | undefined> {
    const digest = await credentialDigest(token);
    const { operators } = await this.replica.lookUp([ADMIN_PREFIX + digest], visit);
    const found = operators.find((each) => each.digest === digest);
    if (!found) return undefined;
    const { name, role, revokedAt, expiresAt } = found;
    const ended = (how: string, at: number): Problem =>
      new Problem(
        401,
        `token_${how}`,
        `The admin token ${quote(name)} is ${how} since ${iso(at)}. An admin can make another with \`cardseal tokens create\`.`,
      );
    if (revokedAt !== null) throw ended("revoked", revokedAt);
    if (expiresAt !== null && expiresAt <= Date.now()) throw ended("expired", expiresAt);
    return { actor: `name:${name}`, role };
  }

  async #vouchedFor(token: string, visit: Visit): Promise<Operator | undefined> {
    const jwt = token.length <= LIMITS.credentialLength ? parseJwt(token) : undefined;
    let reason: string | undefined;
    for (const { role, checker } of this.#providers.filter(({ checker }) => jwt && checker.isIssuerOf(jwt))) {
      const checked = await checker.check(token, visit);
      if (!("reason" in checked)) return { actor: `jwt:${checked.subject}`, role };
      reason = checked.reason;
    }
    if (reason) throw new Problem(401, "jwt_refused", `No entry under admins accepts this JWT: ${reason}.`);
    return undefined;
  }
}
