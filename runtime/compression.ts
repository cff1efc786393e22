// biome-ignore lint/style/noRestrictedImports: these are pure functions, which workerd and Node both have natively.
export { crc32, gunzipSync, gzipSync } from "node:zlib";
