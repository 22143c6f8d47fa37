import { own, type Path } from "../base/json.ts";
import type { Tenant } from "./schema.ts";

/**
 * The names under which the store finds tenants, and under which it tells isolates what has changed.
 * A subject's name covers every scheme, and also the tenant that has it as its id.
 */
export const nameOf = {
  apiKey: (digest: string): string => `key:${digest}`,
  certificate: (digest: string): string => `cert:${digest}`,
  subject: (subject: string): string => `subject:${JSON.stringify(subject)}:`,
};

/** An API key, a certificate or a subject. `name + scheme` belongs to at most one tenant. */
export interface Credential {
  name: string;
  /** The token scheme, for a subject. It is empty for other credentials. */
  scheme: string;
  subject?: string;
  /** The credential's path within its tenant. */
  path: Path;
}

export type CredentialName = Pick<Credential, "name" | "scheme">;

/** The credentials that a tenant lists. If it lists no subjects under `subjectScheme`, its own id is its subject there. */
export function credentialsOf(id: string, tenant: Tenant, subjectScheme?: string): Credential[] {
  const { apiKeys = [], certificates = [], subjects = {} } = tenant;
  const subjectAt = (subject: string, scheme: string, path: Path): Credential => ({
    name: nameOf.subject(subject),
    scheme,
    subject,
    path,
  });
  return [
    ...apiKeys.map(({ digest }, i) => ({ name: nameOf.apiKey(digest), scheme: "", path: ["apiKeys", i] })),
    ...certificates.map((digest, i) => ({
      name: nameOf.certificate(digest),
      scheme: "",
      path: ["certificates", i],
    })),
    ...Object.entries(subjects).flatMap(([scheme, values]) =>
      values.map((subject, i) => subjectAt(subject, scheme, ["subjects", scheme, i])),
    ),
    ...(subjectScheme === undefined || own(subjects, subjectScheme)
      ? []
      : [subjectAt(id, subjectScheme, [])]),
  ];
}

/** Every name that leads to a tenant. */
export function namesOf({ id, tenant }: { id: string; tenant: Tenant }): string[] {
  return [...new Set([nameOf.subject(id), ...credentialsOf(id, tenant).map(({ name }) => name)])];
}
