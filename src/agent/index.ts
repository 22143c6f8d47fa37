export { type Caller, CallerError, type CallerOptions, verifyCaller } from "./caller.ts";
export { type CallingUser, type UserBuilderOptions, userBuilder } from "./user-builder.ts";
