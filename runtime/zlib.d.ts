/** The functions of Node's that the Worker uses; Node's own types clash with the platform's. */
declare module "node:zlib" {
  export function gunzipSync(bytes: Uint8Array, options?: { maxOutputLength: number }): Uint8Array;
  export function gzipSync(bytes: Uint8Array, options?: { level: number }): Uint8Array;
  export function deflateRawSync(bytes: Uint8Array, options: { level: number; finishFlush: number }): Uint8Array;
  export function crc32(bytes: Uint8Array, before?: number): number;
  export const constants: { Z_SYNC_FLUSH: number };
}
