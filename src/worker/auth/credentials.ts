import type { Carrier } from "../../card/carrier.ts";
import type { Scheme } from "../../config/config.ts";

type ClientAuth = Record<"certVerified" | "certRevoked" | "certFingerprintSHA256", string>;

/** The request headers that may carry a credential, for `Vary`. */
export function credentialHeaders(schemes: readonly Scheme[]): string[] {
  const names = schemes.flatMap(({ carrier }) => {
    if (carrier.in === "header") return carrier.name;
    if (carrier.in === "cookie") return "Cookie";
    return carrier.in === "authorization" ? "Authorization" : [];
  });
  return [...new Set(names)];
}

/** What a request presents at one carrier, or "" for nothing. For TLS it is the verified certificate's fingerprint. */
export function presentedAt({ in: place, name }: Carrier, request: Request, search: string): string {
  switch (place) {
    case "authorization":
      return fromAuthorization(request.headers.get("authorization") ?? "", name);
    case "header":
      return request.headers.get(name)?.replace(/^Bearer +/i, "") ?? "";
    case "query":
      // Two values are joined as repeated headers are. That makes one wrong key, and not a choice of two.
      return search && new URLSearchParams(search).getAll(name).join(", ");
    case "cookie":
      return fromCookies(request.headers.get("cookie") ?? "", name);
    case "tls": {
      const tls = (request as { cf?: { tlsClientAuth?: ClientAuth } }).cf?.tlsClientAuth;
      return tls?.certVerified === "SUCCESS" && tls.certRevoked === "0"
        ? tls.certFingerprintSHA256.toLowerCase()
        : "";
    }
  }
}

function fromAuthorization(header: string, scheme: string): string {
  if (header.slice(0, scheme.length + 1).toLowerCase() !== `${scheme} `) return "";
  const value = header.slice(scheme.length).trimStart();
  if (scheme !== "basic") return value;
  try {
    const pair = new TextDecoder().decode(
      Uint8Array.from(atob(value), (character) => character.charCodeAt(0)),
    );
    // The key is the password or, as `curl -u KEY:` sends it, the only thing there is.
    return pair.slice(pair.indexOf(":") + 1) || pair.slice(0, -1);
  } catch {
    return "";
  }
}

function fromCookies(header: string, name: string): string {
  const cookies = header
    .split(";")
    .map((cookie) => cookie.trim())
    .filter((cookie) => cookie.startsWith(`${name}=`));
  return cookies.map((cookie) => cookie.slice(name.length + 1).replace(/^"(.*)"$/, "$1")).join(", ");
}
