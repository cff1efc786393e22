// What is exported here stays exported in every later release.
export type { AttributeOptions, StateOptions } from "./attribute-calls.ts";
export { Bridgenet } from "./client.ts";
export { BridgenetError } from "./error.ts";
export type { Subscription } from "./subscribe/subscription.ts";
export type * from "./types/api.ts";
export type * from "./types/options.ts";
export type { Writer, WriterCounts } from "./write/writer.ts";
