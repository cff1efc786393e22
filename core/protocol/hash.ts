/** A 32-bit hash of text. Stored keys depend on it, so it never changes. */
export function hashText(text: string, seed = 0): number {
  let hash = seed ^ text.length;
  for (let index = 0; index < text.length; index++) {
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 0;
}

export function hex32(word: number): string {
  return word.toString(16).padStart(8, "0");
}

/** A short stand-in for a long text: 64 bits, as hex. */
export function digest(text: string): string {
  return hex32(hashText(text, 0x243f6a88)) + hex32(hashText(text, 0x13198a2e));
}
