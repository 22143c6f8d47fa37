import * as oauth from "oauth4webapi";
import { LIMITS } from "../../base/limits.ts";
import { download, secureUrl } from "../../client/http.ts";
import type { TokenAuth } from "../../config/auth-schema.ts";
import type { Surroundings } from "../surroundings.ts";

/** How to reach one identity provider, in the form of oauth4webapi's options. */
export interface ProviderAccess {
  [oauth.customFetch](url: string, init: object): Promise<Response>;
  [oauth.allowInsecureRequests]: true;
}

/**
 * Returns access to a provider, with a fetch that is bounded in time and size and follows no redirect. The library's
 * own check for https is off, because `secureUrl` makes that check and allows loopback.
 */
export function accessTo({ service }: TokenAuth, surroundings: Surroundings): ProviderAccess {
  return {
    [oauth.allowInsecureRequests]: true,
    async [oauth.customFetch](url, init) {
      const options = {
        limit: LIMITS.jwksBytes,
        init,
        fetch: surroundings.fetcher(service),
        mayFollow: () => false,
      };
      const { status, headers, bytes } = await download(secureUrl(url), options);
      return new Response(bytes, { status, headers });
    },
  };
}
