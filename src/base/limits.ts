export const KiB = 1024;
export const MiB = 1024 * KiB;

/** Every stated limit. Past one, the answer is a quick refusal that names it. */
export const LIMITS = {
  cardBytes: 512 * KiB,
  /** A card as received: the limit above, plus room for its signatures and a JSON-RPC envelope. */
  signedCardBytes: 544 * KiB,
  cardDepth: 32,
  requirements: 64,
  configFileBytes: 2 * MiB,
  /** The limit for a file of tenants that must be read whole. */
  tenantFileBytes: 32 * MiB,
  /**
   * How many YAML tokens or JSON values a file may have. Each takes up to 400 bytes once parsed, so this keeps a
   * command within 1 GB.
   */
  fileTokens: 2_000_000,
  adminRequestBytes: 4 * MiB,
  credentialLength: 16 * KiB,
  /** Servers commonly take 8 KiB for a header, with its name. */
  callerTokenBytes: 8000,
  /** tuf-js follows this many roots in one refresh. */
  roots: 256,
  rootKeys: 8,
  signatures: 16,
  jwksBytes: 256 * KiB,
  fetchMs: 5000,
  tenantIdLength: 128,
  subjectLength: 512,
  vars: 32,
  varLength: 256,
  agents: 200,
  /**
   * The size of all agents' cards and profiles together. Every isolate holds them, and one KV value holds the signed
   * cards.
   */
  siteBytes: 8 * MiB,
  configTenants: 2000,
  storedTenants: 1_000_000,
  rpcBodyBytes: 64 * KiB,
} as const;

export function formatBytes(bytes: number): string {
  return bytes >= MiB ? `${bytes / MiB} MiB` : `${Math.ceil(bytes / KiB)} KiB`;
}

/** Whether a value's JSON is past the limit for a card. */
export function isTooLarge(value: unknown): boolean {
  const text = JSON.stringify(value);
  // UTF-8 takes at most three bytes for a UTF-16 unit, so a short text needs no encoding.
  return text.length * 3 > LIMITS.cardBytes && new TextEncoder().encode(text).length > LIMITS.cardBytes;
}
