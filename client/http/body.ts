/** Turns a caller's body into text or bytes, and refuses values that `JSON.stringify` would silently lose. */

/** "Object", "Map", "Promise" and so on. Unlike `instanceof`, it knows values from other frames. */
export function kindOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

export function isBlob(value: unknown): value is Blob {
  return ["Blob", "File"].includes(kindOf(value));
}

export function isBytes(value: unknown): value is ArrayBufferView | ArrayBufferLike | Blob {
  return ArrayBuffer.isView(value) || kindOf(value).endsWith("ArrayBuffer") || isBlob(value);
}

export function isInvalidDate(value: unknown): boolean {
  return kindOf(value) === "Date" && Number.isNaN(Number(value));
}

/** Bytes are copied, so that every attempt sends the same ones whatever becomes of the caller's buffer. */
export async function bodyOf(body: unknown): Promise<string | Uint8Array<ArrayBuffer> | undefined> {
  if (typeof body === "string") return body;
  if (!isBytes(body)) return jsonOf(body);
  if (isBlob(body)) return new Uint8Array(await body.arrayBuffer());
  const bytes = ArrayBuffer.isView(body)
    ? new Uint8Array(body.buffer, body.byteOffset, body.byteLength)
    : new Uint8Array(body);
  return bytes.slice();
}

/** Throws for a Map, a Promise or the like, which would go as `{}`. */
export function jsonOf(whole: unknown): string | undefined {
  const text: string | undefined = JSON.stringify(whole);
  // A replacer is slow, and most values need none.
  if (!text?.includes("{}")) return text;
  return JSON.stringify(whole, (key, value) => {
    const kind = kindOf(value);
    if (kind === "Object" || JSON.stringify(value) !== "{}" || (key && ArrayBuffer.isView(value))) return value;
    throw new Error(`JSON cannot hold the ${kind}${key && ` in "${key}"`}.`);
  });
}

/** JSON would turn an invalid time into null, which stands for the default. As text, the server refuses it. */
export function timeForJson(time: Date | number | string | undefined) {
  return time == null || Number.isFinite(Number(time)) ? time : String(time);
}
