/** A decimal number, which may be padded with spaces as in fixed-width formats. */
const decimal = /^[\t\n\r ]*[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?[\t\n\r ]*$/i;

/** Longer than any double written in full, and short enough to bound the time that parsing takes. */
const charactersMax = 400;

/** The decimal number that a text spells, if any. An integer too long for a double is an id, and stays text. */
export function numberIn(text: string): number | undefined {
  if (text.length > charactersMax || !decimal.test(text)) return undefined;
  const number = Number(text) + 0;
  return Number.isSafeInteger(number) || (Number.isFinite(number) && /[.e]/i.test(text)) ? number : undefined;
}

/** A number in quotes as that number, and any other value as it is. */
export function unquoted<Other>(value: Other): Other | number {
  return typeof value === "string" ? (numberIn(value) ?? value) : value;
}
