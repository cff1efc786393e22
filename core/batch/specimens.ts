const specimens: object[] = [];

/**
 * Keeps objects alive for good. When a full garbage collection finds no instance of a class, V8 drops its layout and all
 * the optimised code that relied on it. Under load that is several times a second for a class whose instances last one
 * request, so each such class on the path of a reading has a specimen. Its fields must have held fractions if they ever do.
 */
export function keepSpecimens(...objects: object[]): void {
  specimens.push(...objects);
}
