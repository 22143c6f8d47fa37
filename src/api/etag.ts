/**
 * Whether an If-None-Match or If-Match header lists `etag` (RFC 9110 13.1). The comparison is the
 * weak one, because compression at the edge turns a strong ETag into a weak one.
 */
export function listsEtag(header: string, etag: string): boolean {
  if (header === etag || header.trim() === "*") return true;
  const opaque = etag.replace(/^W\//, "");
  return header.match(/"[^"]*"/g)?.some((tag) => tag === opaque) ?? false;
}
