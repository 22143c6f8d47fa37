import * as oauth from "oauth4webapi";
import { LIMITS } from "../../base/limits.ts";
import { download, secureUrl } from "../../client/http.ts";
import type { TokenAuth } from "../../config/auth-schema.ts";
import type { Errand } from "../errand.ts";

/** How to reach one identity provider, in the form of oauth4webapi's options. */
export interface ProviderAccess {
  [oauth.customFetch](url: string, init: object): Promise<Response>;
  [oauth.allowInsecureRequests]: true;
}

/** Its fetch is bounded in time and size, and follows no redirect. The library's own check for https is off because `secureUrl` makes it, and allows loopback. */
export function accessTo({ service }: TokenAuth, errand: Errand): ProviderAccess {
  return {
    [oauth.allowInsecureRequests]: true,
    async [oauth.customFetch](url, init) {
      const options = {
        limit: LIMITS.jwksBytes,
        init,
        fetch: errand.fetcher(service),
        mayFollow: () => false,
      };
      const { status, headers, bytes } = await download(secureUrl(url), options);
      return new Response(bytes, { status, headers });
    },
  };
}
