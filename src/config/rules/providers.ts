import { type Check, didYouMean } from "../../base/findings.ts";
import { distinct, quote } from "../../base/json.ts";
import { parseAddress } from "../auth-schema.ts";
import { type Draft, tokenNamesFor } from "../config.ts";

const ENTRA = /(^|\.)(microsoftonline\.(com|us)|windows\.net|ciamlogin\.com|b2clogin\.com)$/;

/** Rules about what an identity provider's tokens will hold. */
export const PROVIDER_RULES: readonly Check<Draft>[] = [
  {
    id: "open-issuer",
    level: "error",
    about: "With `{tenantid}` in `issuer`, any directory can issue tokens, so only `tid` can name a tenant.",
    fix: "Use tenantClaim: tid, or write your own directory's id into issuer.",
    check(config, flag) {
      for (const [name, auth] of Object.entries(config.auth)) {
        if (auth.type !== "jwt" || !auth.issuer.some((issuer) => issuer.includes("{tenantid}"))) continue;
        if (auth.tenantClaim === "tid" || auth.claims?.tid) continue;
        const message = `Any directory could put another's value in ${quote(auth.tenantClaim)}.`;
        flag(["auth", name, "tenantClaim"], message);
      }
    },
  },
  {
    id: "scope-mismatch",
    level: "warning",
    about:
      "A scope is asked for under a name that the provider's tokens do not use, or `scopes` maps one that nothing asks for.",
    fix: "Under the entry's scopes, map each scope of the card to the token's name for it.",
    check({ auth: entries, agents, profiles }, flag) {
      const scopes = distinct(agents.flatMap((agent) => agent.scopes));
      const requirements = agents.flatMap((agent) => agent.requirements);
      const choosing = Object.values(profiles).flatMap(({ scope }) => scope ?? []);
      for (const [name, auth] of Object.entries(entries)) {
        if (!("audience" in auth)) continue;
        for (const scope of Object.keys(auth.scopes ?? {}).filter((each) => !scopes.includes(each))) {
          const fix = didYouMean(scope, scopes) ?? "Write the card's name first, and the token's after it.";
          flag(["auth", name, "scopes", scope], `No card or profile names ${quote(scope)}.`, fix);
        }
        const isEntra =
          auth.type === "jwt" && auth.issuer.some((each) => ENTRA.test(parseAddress(each)?.hostname ?? ""));
        const required = requirements.flat().flatMap(([scheme, needed]) => (scheme === name ? needed : []));
        if (isEntra) {
          for (const scope of [...required, ...choosing]) {
            if (!tokenNamesFor(scope, auth).every((each) => each.includes("/"))) continue;
            const short = scope.endsWith("/.default")
              ? "YOUR_APP_ROLE"
              : scope.slice(scope.lastIndexOf("/") + 1);
            const fix = `Add scopes: { ${quote(scope)}: ${quote(short)} } and, for applications, scopeClaim: [scp, roles].`;
            flag(
              ["auth", name],
              `Entra's tokens never hold ${quote(scope)}: they name a scope or a role without the API's URI.`,
              fix,
            );
          }
        }
      }
    },
  },
];
