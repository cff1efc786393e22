export { DamagedFile } from "./checked-file.ts";
export { exportParquet } from "./export.ts";
export { type ReadOptions, readParquet } from "./read.ts";
export { type WrittenFile, writeParquet } from "./write.ts";
