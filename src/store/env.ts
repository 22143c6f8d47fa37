/** The bindings of wrangler.toml, the two secrets, and any secret that `clientSecretEnv` names. */
export interface Env {
  CARDSEAL_STORE: DurableObjectNamespace;
  CARDSEAL_FALLBACK: KVNamespace;
  CARDSEAL_ADMIN_TOKEN?: string;
  CARDSEAL_MASTER_KEY?: string;
  [secret: string]: unknown;
}
