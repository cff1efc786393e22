const specimens: object[] = [];

/**
 * Keeps objects alive for good. When a full garbage collection finds no instance of a class, V8 drops its layout and
 * the optimised code that relied on it. Under load that happens several times a second to short-lived classes, so each
 * one on the path of a reading keeps a specimen. A field that can hold fractions must have held one in the specimen.
 */
export function keepSpecimens(...objects: object[]): void {
  specimens.push(...objects);
}
