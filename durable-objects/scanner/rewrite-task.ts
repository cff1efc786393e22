import { writeParquet } from "../../cluster/archive/files/parquet.ts";
import type { AttributeReader } from "../../cluster/attributes/reader.ts";
import { splitAtGaps } from "../../core/archive/gaps.ts";
import { segmentKey } from "../../core/archive/keys.ts";
import { millisecondOf } from "../../core/archive/order.ts";
import { fieldsIn, pruned } from "../../core/archive/pruning.ts";
import { type Rows, rowsWhere } from "../../core/archive/rows.ts";
import { conditionPlan } from "../../core/archive/scan-sql.ts";
import { coarsened, hullOf, type Spans, union } from "../../core/archive/spans.ts";
import type { Segment, Selection } from "../../core/protocol/data/archive.ts";
import type { RequestOf } from "../../core/protocol/messages/messages.ts";
import type { Rewritten } from "../../core/protocol/messages/scanner.ts";
import { incarnationOf } from "../../core/protocol/names.ts";
import type { Tunables } from "../../core/protocol/tunables.ts";
import { randomId, retrying } from "../../runtime/calls.ts";
import type { Port } from "../../runtime/port.ts";
import { Pacer } from "./pacer.ts";
import { bucketUnavailable, PieceReader, select } from "./piece-reader.ts";

export const removedSpansMax = 64;

/** Writes the readings of some segments as new Parquet files, but for those that `without` picks. */
export async function rewriteTask(
  port: Port,
  { segments, without, fileReadings }: RequestOf<"scanner", "rewrite">,
): Promise<Rewritten> {
  const reader = new PieceReader(port);
  const remover = without && new Remover(port, reader, without);
  if (remover && !(await remover.picksAny(reader, segments))) return { segments: null, removed: 0, spans: [] };

  const kept: Rows[] = [];
  for (const segment of segments) {
    for await (const read of reader.read({ segment }, { span: segment.span, rewriting: true })) {
      const rows = remover ? await remover.remove(read) : read.rows;
      if (rows.length > 0) kept.push({ batch: read.batch, rows });
    }
  }
  const written = await writeFiles(port, kept, segments, fileReadings);
  return { segments: written, removed: remover?.removed ?? 0, spans: remover?.spans ?? [] };
}

/** Writes what is kept of these segments. */
export async function writeFiles(
  port: Port,
  kept: Rows[],
  segments: Segment[],
  fileReadings: number,
): Promise<Segment[]> {
  const written: Segment[] = [];
  for (const part of kept.length > 0 ? partsOf(kept, segments, port.tunables) : [])
    for (const file of writeParquet(part, fileReadings)) {
      if (!file) await port.sleep(0);
      else written.push({ ...file, key: await put(port, file.bytes), form: "parquet", bytes: file.bytes.length });
    }
  return written;
}

/** Stragglers leave a large log segment in files of their own. Later jobs never divide, so compaction comes to an end. */
function partsOf(kept: Rows[], segments: Segment[], { fileReadings, segmentMs }: Tunables): (readonly Rows[])[] {
  const readings = kept.reduce((sum, { rows }) => sum + rows.length, 0);
  const divides = segments.every(({ form }) => form === "log") && readings >= fileReadings / 16;
  return divides ? splitAtGaps(kept, hullOf(segments.map(({ span }) => span))!, segmentMs) : [kept];
}

/** Each attempt has a new key, since one that failed may still be on its way. */
async function put(port: Port, bytes: Uint8Array): Promise<string> {
  let key = "";
  const reply = await retrying(port, () => {
    key = segmentKey(incarnationOf(port.name), port.now(), randomId(port), "parquet");
    return port.bucket.put(key, bytes);
  });
  if (!reply.ok) throw bucketUnavailable();
  return key;
}

/** Finds the readings that a selection picks, and notes what it has removed. */
class Remover {
  removed = 0;
  spans: Spans = [];
  readonly #condition;
  readonly #options;
  readonly #pacer: Pacer;
  readonly #attributes: AttributeReader | undefined;

  constructor(port: Port, reader: PieceReader, selection: Selection) {
    this.#condition = conditionPlan(selection.where);
    const { span, sources } = pruned(selection, this.#condition.where);
    this.#options = { span, sources: sources && new Set(sources), fields: fieldsIn([this.#condition.where]) };
    this.#pacer = new Pacer(port, this.#condition);
    this.#attributes = reader.attributes(selection.attributes, this.#options.fields);
  }

  /** Reads only the times, sources and fields that the selection names. */
  async picksAny(reader: PieceReader, segments: Segment[]): Promise<boolean> {
    for (const segment of segments)
      for await (const read of reader.read({ segment }, this.#options))
        if ((await this.#pick(read)).length > 0) return true;
    return false;
  }

  /** Returns the rows that stay. */
  async remove(read: Rows): Promise<Uint16Array> {
    const picked = await this.#pick(read);
    const times = picked.map((row) => millisecondOf(read.batch.times[row]!));
    this.removed += picked.length;
    this.spans = coarsened(union(this.spans, times), removedSpansMax);
    const dropped = new Set(picked);
    return rowsWhere(read.rows, (row) => !dropped.has(row));
  }

  async #pick(read: Rows): Promise<number[]> {
    const picked: number[] = [];
    const selected = { ...read, rows: select(read, this.#options) };
    for await (const part of this.#attributes?.join(selected) ?? [selected])
      for await (const { batch, rows } of this.#pacer.chunks(part))
        picked.push(...this.#condition.matching(batch, rows));
    return picked;
  }
}
