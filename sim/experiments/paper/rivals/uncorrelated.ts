/** Stands in for CSC, and shows it only each series' mean: it still balances load, but cannot see who peaks when. */
import * as csc from "../../../../core/adaptation/clustering.ts";
import { addTo, mean } from "../../../../core/adaptation/series.ts";
import { meanLoad, shouldMerge } from "../../../../core/adaptation/triggers.ts";
import { least } from "../../support/least.ts";

export const cluster: typeof csc.cluster = (signatures) =>
  csc.cluster(signatures.map((signature) => Float64Array.of(mean(signature))));

export const mostComplementary: typeof csc.mostComplementary = (own, others) =>
  least(
    [...others.keys()].filter((index) => shouldMerge(addTo(own.slice(), others[index]!))),
    (index) => meanLoad(others[index]!),
  );
