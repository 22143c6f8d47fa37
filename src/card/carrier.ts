import type { SecurityScheme } from "./types.ts";

/** Where a credential travels. For `authorization`, `name` is the scheme's word, such as Bearer. */
export interface Carrier {
  in: "header" | "query" | "cookie" | "authorization" | "tls";
  name: string;
}

export function carrierOf(scheme: SecurityScheme): Carrier {
  const { apiKeySecurityScheme: key, httpAuthSecurityScheme: http, mtlsSecurityScheme: tls } = scheme;
  if (key) return { in: key.location as Carrier["in"], name: key.name };
  return tls
    ? { in: "tls", name: "" }
    : { in: "authorization", name: http?.scheme.toLowerCase() ?? "bearer" };
}
