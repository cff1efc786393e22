// What is exported here stays exported in every later release.
export { Bridgenet } from "./client.ts";
export { BridgenetError } from "./error.ts";
export type { Subscription } from "./subscribe/subscription.ts";
export type * from "./types/data.ts";
export type * from "./types/operation.ts";
export type * from "./types/options.ts";
export type * from "./types/queries.ts";
export type * from "./types/streams.ts";
export type { Writer, WriterCounts } from "./write/writer.ts";
