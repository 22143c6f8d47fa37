/** What every cardseal Worker needs of wrangler, for `dev` and `init` alike. */
export const WRANGLER = {
  compatibilityDate: "2026-04-26",
  store: "CARDSEAL_STORE",
  storeClass: "CardStore",
  fallback: "CARDSEAL_FALLBACK",
} as const;

export function workerEntry(library: string, config: string): string {
  return `import { createWorker } from ${JSON.stringify(library)};
import config from ${JSON.stringify(config)};

const { worker, ${WRANGLER.storeClass} } = createWorker(config);

export { ${WRANGLER.storeClass} };
export default worker;
`;
}
