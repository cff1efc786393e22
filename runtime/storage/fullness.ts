/** From here on, users are warned that a limit on storage is near. */
export function isNearlyFull(bytes: number, bytesMax: number): boolean {
  return bytes >= 0.8 * bytesMax;
}

/** In steps of 5%, so that a warning does not change with every write. */
export function percentFull(bytes: number, bytesMax: number): string {
  return `${Math.min(100, 5 * Math.floor((20 * bytes) / bytesMax))}%`;
}
