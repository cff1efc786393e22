export const sum = (values: readonly number[]) => values.reduce((total, value) => total + value, 0);

export const mean = (values: readonly number[]) => sum(values) / values.length;

/** The value that has this share of the others below it. */
export function quantile(values: readonly number[], share: number): number {
  return Float64Array.from(values).sort()[Math.floor(share * values.length)]!;
}

/** For an even number of values, returns the upper of the middle two. */
export const median = (values: readonly number[]) => quantile(values, 0.5);

export function meanOf<Figure extends string>(trials: readonly Record<Figure, number>[], figure: Figure): number {
  return mean(trials.map((trial) => trial[figure]));
}

export function worstOf<Figure extends string>(trials: readonly Record<Figure, number>[], figure: Figure): number {
  return Math.max(...trials.map((trial) => trial[figure]));
}
