const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });

/** Up to this length, a loop over ASCII is cheaper than a call into the runtime. */
const shortLength = 32;

export function encodeUtf8(text: string): Uint8Array {
  if (text.length > shortLength) return encoder.encode(text);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code >= 0x80) return encoder.encode(text);
    bytes[at] = code;
  }
  return bytes;
}

export function decodeUtf8(bytes: Uint8Array, start: number, end: number): string {
  if (end - start > shortLength) return decoder.decode(bytes.subarray(start, end));
  const codes = new Array<number>(end - start);
  for (let at = start; at < end; at++) {
    if (bytes[at]! >= 0x80) return decoder.decode(bytes.subarray(start, end));
    codes[at - start] = bytes[at]!;
  }
  return String.fromCharCode.apply(null, codes);
}
