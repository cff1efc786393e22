/* SQL that is short to write and costly to run, over a stream whose readings have `v`. The tests use it too. */

const list = (count: number, item: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => item(index));

/** Aliases that double each other's text `doublings` times, and `columns` columns that each go through all of it. */
export function textColumns(stream: string, window: string, { doublings = 11, columns = 100, seed = 0 } = {}): string {
  const aliases = list(doublings, (index) => `CONCAT(a${index}, a${index}) AS a${index + 1}`);
  const uppers = list(columns, (index) => `LENGTH(UPPER(a${doublings})) AS u${index}`);
  const select = [
    `source, CONCAT(source, 'ßßßßßßßßßßßßßßßßßßßßßßßß', COUNT(*) + ${seed}) AS a0`,
    ...aliases,
    ...uppers,
  ];
  return `SELECT ${select.join(", ")} FROM ${stream} GROUP BY source WINDOW ${window}`;
}

/** Cheap as long as the readings' `note` is short. */
export function noteColumns(stream: string): string {
  const select = list(100, (index) => `LENGTH(UPPER(LAST(note))) + ${index} AS c${index}`);
  return `SELECT source, ${select.join(", ")} FROM ${stream} GROUP BY source WINDOW 1m`;
}

/** No two of the medians share a sketch, within this query or with a query of another `seed`. */
export function medians(stream: string, window: string, count: number, seed = 0): string {
  const select = list(count, (index) => `MEDIAN(v + ${seed * 1000 + index}) AS m${index}`);
  return `SELECT source, ${select.join(", ")} FROM ${stream} GROUP BY source WINDOW ${window}`;
}

/** A condition on `source` that tries all its `tests` and is never true. */
export function textCondition(tests: number, { copies = 1, seed = 0 } = {}): string {
  const text = copies === 1 ? "source" : `CONCAT(${list(copies, () => "source").join(", ")})`;
  return list(tests, (index) => `UPPER(${text}) = '${seed}-${index}'`).join(" OR ");
}
