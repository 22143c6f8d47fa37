/** The A2A version that a request names, in its header or its query (spec 3.6.1). */
export function requestedVersion(request: Request, search: string): string | undefined {
  const named =
    request.headers.get("a2a-version") ||
    (search && [...new URLSearchParams(search)].find(([name]) => name.toLowerCase() === "a2a-version")?.[1]);
  return named || undefined;
}
