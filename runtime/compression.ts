// biome-ignore lint/style/noRestrictedImports: these are pure functions, which workerd and Node both have natively.
export { constants, crc32, deflateRawSync, gunzipSync, gzipSync } from "node:zlib";
