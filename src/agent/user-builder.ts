import type { Caller, CallerError, CallerOptions, RequestHeaders } from "./caller.ts";
import { verifyCaller } from "./caller.ts";

export interface UserBuilderOptions extends CallerOptions {
  /**
   * Set this if the card admits anonymous callers. A request without a token is then an unauthenticated user, and not
   * an error.
   */
  anonymous?: boolean | undefined;
}

/** The official SDK's `User`. Its `userName` is the tenant's id, by which the SDK keeps tenants' tasks apart. */
export interface CallingUser {
  isAuthenticated: boolean;
  userName: string;
  caller: Caller | undefined;
}

/** For the `userBuilder` option of the official SDK's handlers. The executor finds the caller at `context.user.caller`. */
export function userBuilder(
  options: UserBuilderOptions,
): (request: { headers: RequestHeaders }) => Promise<CallingUser> {
  return async ({ headers }) => {
    const caller = await verifyCaller(headers, options).catch((error: CallerError) =>
      options.anonymous && error.code === "no_caller" ? undefined : Promise.reject(error),
    );
    return { isAuthenticated: caller !== undefined, userName: caller?.tenant ?? "", caller };
  };
}
