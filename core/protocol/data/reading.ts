/** A field's value. Numbers are always finite: NaN and the infinities are NULL. */
export type Value = number | string | boolean | null;

/** Whether a name is that of `source` or `time`, which every reading has, in any letter case. */
export function isBuiltIn(name: string): boolean {
  return (name.length === 4 || name.length === 6) && /^(source|time)$/i.test(name);
}

/** Why one reading of a request did not count. */
export interface Problem {
  /** The reading's position in the request, from 0. */
  index: number;
  /** The line of the body on which it starts, from 1. */
  line: number;
  code: string;
  source?: string;
  message: string;
}
