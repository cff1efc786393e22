/** The one function of Node's that the Worker uses; Node's own types clash with the platform's. */
declare module "node:zlib" {
  export function gunzipSync(bytes: Uint8Array, options: { maxOutputLength: number }): Uint8Array;
}
