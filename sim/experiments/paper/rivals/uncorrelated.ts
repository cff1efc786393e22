/** Replaces CSC with one that sees only each series' mean. It still balances load, but not by when sources peak. */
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
