/** A field's value. Numbers are always finite: NaN and the infinities are NULL. */
export type Value = number | string | boolean | null;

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
