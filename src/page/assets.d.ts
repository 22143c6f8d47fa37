/** The page's script and style, bundled by scripts/build.js, with their CSP hashes. */
export const script: { text: string; hash: string };
export const style: { text: string; hash: string };
