export { type FollowOptions, followRoot } from "./follow.ts";
