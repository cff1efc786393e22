/** A field's value. Numbers are always finite: NaN and the infinities are NULL. */
export type Value = number | string | boolean | null;

/** Whether a name is that of `source` or `time`, which every reading has, in any letter case. */
export function isBuiltIn(name: string): boolean {
  return (name.length === 4 || name.length === 6) && /^(source|time)$/i.test(name);
}
