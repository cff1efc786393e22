import { limits } from "../../../core/protocol/limits.ts";

export * from "../../../workers/index.ts";
export { default } from "../../../workers/index.ts";

// The real Worker, with limits that a test can reach.
Object.assign(limits, { leafBytesMax: 1_000_000, historyBytesMax: 200_000 });
