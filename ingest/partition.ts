import { Batch } from "../core/batch/batch.ts";
import { selectRows } from "../core/batch/select.ts";
import type { Part } from "../core/formats/decode.ts";
import { getOrCreate } from "../core/lists.ts";
import type { Rejection } from "../core/protocol/data/sources.ts";
import type { Region } from "../core/protocol/regions.ts";
import type { Problem } from "../core/protocol/schemas/replies.ts";
import { bucketOf, ownerOf, slotOf } from "../core/tree/slots.ts";
import type { Tree } from "../core/tree/tree.ts";
import { sourceIndexOf } from "./source-index.ts";

/** Some of a request's readings: a decoded batch, and the rejections of readings that could not be decoded. */
export interface Partition {
  part: Part | null;
  rejections: Rejection[];
}

/** Always returns at least one, so that even an empty request finds out whether its directory is out of date. */
export function partitionsOf(decoded: { parts: Part[]; rejected: number; problems: Problem[] }): Partition[] {
  const rejections = decoded.problems.map(({ source = null, code, message }) => ({ source, count: 1, code, message }));
  const unlisted = decoded.rejected - rejections.length;
  if (unlisted > 0 || decoded.parts.length + rejections.length === 0) {
    rejections.push({ source: null, count: unlisted, code: "", message: "" });
  }
  const [first = null, ...rest] = decoded.parts;
  return [{ part: first, rejections }, ...rest.map((part) => ({ part, rejections: [] }))];
}

/** Divides a partition by the id of the leaf that owns each source. A batch for a single leaf is not copied. */
export function partitionByLeaf({ part, rejections }: Partition, region: Region, tree: Tree): Map<number, Partition> {
  const [only, another] = tree.cells;
  if (!another) return new Map([[only!.id, { part, rejections }]]);
  const ownerOfBucket = (bucket: number) => ownerOf(tree.owners, slotOf(region, bucket));
  const shares = new Map<number, Partition>();

  if (part) {
    const batch = new Batch(part.bytes);
    const { sources, sourceOfRow } = sourceIndexOf(batch);
    const owners = sources.map(({ bucket }) => ownerOfBucket(bucket));
    const rowsByOwner = new Map<number, number[]>(owners.map((owner) => [owner, []]));
    for (let row = 0; row < batch.count; row++) rowsByOwner.get(owners[sourceOfRow[row]!]!)!.push(row);
    for (const [owner, rows] of rowsByOwner) {
      const pick = (values: Uint32Array) => Uint32Array.from(rows, (row) => values[row]!);
      const share = () => ({
        bytes: selectRows(batch, Uint16Array.from(rows)),
        indexes: pick(part.indexes),
        lines: pick(part.lines),
      });
      shares.set(owner, { part: rowsByOwner.size === 1 ? part : share(), rejections: [] });
    }
  }
  for (const rejection of rejections) {
    const owner = ownerOfBucket(bucketOf(rejection.source ?? ""));
    getOrCreate(shares, owner, (): Partition => ({ part: null, rejections: [] })).rejections.push(rejection);
  }
  return shares;
}
