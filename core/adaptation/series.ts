/** Arithmetic on series: one number for each epoch, oldest first. Series used together must be equally long. */

export function sum(series: Float64Array, start = 0, end = series.length): number {
  let total = 0;
  for (let epoch = start; epoch < end; epoch++) total += series[epoch]!;
  return total;
}

export function mean(series: Float64Array): number {
  return sum(series) / series.length;
}

export function dot(left: Float64Array, right: Float64Array): number {
  let total = 0;
  for (let epoch = 0; epoch < left.length; epoch++) total += left[epoch]! * right[epoch]!;
  return total;
}

export function covariance(left: Float64Array, right: Float64Array): number {
  const leftMean = mean(left);
  const rightMean = mean(right);
  let total = 0;
  for (let epoch = 0; epoch < left.length; epoch++) total += (left[epoch]! - leftMean) * (right[epoch]! - rightMean);
  return total / left.length;
}

export function variance(series: Float64Array): number {
  return covariance(series, series);
}

/** Adds `series` × `factor` to `target`, and returns `target`. */
export function addTo(target: Float64Array, series: Float64Array, factor = 1): Float64Array {
  for (let epoch = 0; epoch < target.length; epoch++) target[epoch]! += factor * series[epoch]!;
  return target;
}
