import { DamagedFile, type ReadOptions, readParquet } from "../../cluster/archive/files/parquet.ts";
import { AttributeReader } from "../../cluster/attributes/reader.ts";
import { fetchDirectory } from "../../cluster/directory/fetch.ts";
import { Failure, failureOf, requireAnswer } from "../../cluster/errors.ts";
import { askRendezvous } from "../../cluster/failure-detection/failover-client.ts";
import { decodeLogSegment } from "../../core/archive/log-segment.ts";
import { type Rows, rowsWhere } from "../../core/archive/rows.ts";
import { overlap } from "../../core/archive/spans.ts";
import type { LogRange, Segment } from "../../core/protocol/data/archive.ts";
import { gone, unreachable } from "../../core/protocol/messages/reply.ts";
import type { Piece, Task } from "../../core/protocol/messages/scanner.ts";
import type { AttributesVersion } from "../../core/protocol/metadata/attributes.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { incarnationOf } from "../../core/protocol/names.ts";
import { formatTime } from "../../core/protocol/time.ts";
import { retrying } from "../../runtime/calls.ts";
import { crc32 } from "../../runtime/compression.ts";
import type { Port } from "../../runtime/port.ts";
import { backgroundPauseMs } from "./pacer.ts";

export const bucketUnavailable = () =>
  new Failure(503, "unavailable", "The bucket that holds stored readings did not answer. Send the request again.");

/** Reads files and leaves' logs. It gives all that was asked for or throws a `Failure`, and never ends short. */
export class PieceReader {
  /** So far. */
  bytes = 0;
  calls = 0;
  lookUps = 0;
  readonly #port: Port;
  readonly #task: Pick<Task, "directoryVersion" | "background">;
  #directory: Directory | undefined;

  constructor(port: Port, task: Pick<Task, "directoryVersion" | "background"> = { directoryVersion: 0 }) {
    this.#port = port;
    this.#task = task;
  }

  /** For the same piece and options, the same readings come in the same order. */
  read(piece: Piece, options: ReadOptions): AsyncIterable<Rows> {
    return "segment" in piece ? this.#readFile(piece.segment, options) : this.#readLog(piece.log, piece.cell, options);
  }

  /** Reads those of these fields that are attributes. Undefined if none is. */
  attributes(version: AttributesVersion | undefined, fields: readonly string[]): AttributeReader | undefined {
    const port = this.#port;
    return AttributeReader.of(
      port,
      { incarnation: incarnationOf(port.name), attributes: version },
      fields,
      async (request) => {
        this.lookUps++;
        this.#directory ??= await this.#fetchDirectory();
        return askRendezvous(port, this.#directory, "findAttributes", request);
      },
    );
  }

  async #fetchDirectory(): Promise<Directory> {
    const port = this.#port;
    return (await requireAnswer(port, () => fetchDirectory(port, incarnationOf(port.name)))).directory;
  }

  async *#readFile(segment: Segment, options: ReadOptions, range?: LogRange): AsyncGenerator<Rows> {
    if (!overlap(segment.span, options.span)) return;
    try {
      if (segment.form === "parquet") {
        yield* readParquet(segment, (offset, length) => this.#get(segment, { offset, length }), options);
        return;
      }
      const bytes = await this.#get(segment);
      if (bytes.length !== segment.bytes || crc32(bytes) !== segment.check.crc) throw new DamagedFile();
      yield* selected(bytes, range, options);
    } catch (error) {
      throw error instanceof DamagedFile ? damaged(segment, "damaged") : error;
    }
  }

  async *#readLog({ leaf, after, through }: LogRange, cell: string | null, options: ReadOptions): AsyncGenerator<Rows> {
    const { directoryVersion, background } = this.#task;
    for (let start = after; start < through; ) {
      if (background && start > after) await this.#port.sleep(backgroundPauseMs);
      const request = { directoryVersion, after: start, through, span: options.span, background };
      this.calls++;
      const reply =
        cell === null ? gone : await retrying(this.#port, () => this.#port.call("cell", cell, "readLog", request));
      if (!reply.ok && reply.code !== "gone") throw failureOf(reply);
      const end = reply.ok && reply.through > start ? Math.min(through, reply.through) : through;
      if (reply.ok && reply.bytes) {
        this.bytes += reply.bytes.length;
        yield* selected(reply.bytes, { after: start, through: end }, options);
      } else yield* this.#readTrimmed({ leaf, after: start, through: end }, options);
      start = end;
    }
  }

  async *#readTrimmed(range: LogRange, options: ReadOptions): AsyncGenerator<Rows> {
    const { segments } = await askRendezvous(this.#port, await this.#fetchDirectory(), "locate", range);
    // The plan has outlived its files. A new one will find the readings where they are now.
    if (!segments) throw failureOf(unreachable);
    for (const segment of segments) yield* this.#readFile(segment, options, range);
  }

  async #get(segment: Segment, range?: { offset: number; length: number }): Promise<Uint8Array> {
    const port = this.#port;
    this.calls++;
    const reply = await retrying(port, () => port.bucket.get(segment.key, range));
    if (!reply.ok) throw bucketUnavailable();
    if (!reply.bytes) {
      const stream = await fetchDirectory(port, incarnationOf(port.name));
      throw !stream.ok && stream.code === "gone" ? failureOf(gone) : damaged(segment, "missing");
    }
    this.bytes += reply.bytes.length;
    return reply.bytes;
  }
}

function damaged({ span }: Segment, fault: "missing" | "damaged"): Failure {
  const times = `from ${formatTime(span.from)} to ${formatTime(span.to)}`;
  const advice = 'Restore it to the bucket, or leave that time out with "from" and "to".';
  return new Failure(500, "archive_damaged", `A file of the readings ${times} is ${fault}. ${advice}`);
}

export function select({ batch, rows }: Rows, { span: { from, to }, sources }: ReadOptions): Uint16Array {
  const { times } = batch;
  const timely = rowsWhere(rows, (row) => times[row]! >= from && times[row]! < to);
  return sources ? rowsWhere(timely, (row) => sources.has(batch.source(row))) : timely;
}

function* selected(
  segment: Uint8Array,
  range: Omit<LogRange, "leaf"> | undefined,
  options: ReadOptions,
): Generator<Rows> {
  const identified = !options.fields && !options.rewriting;
  for (const entry of decodeLogSegment(segment, { ...range, identified })) {
    const rows = select(entry, options);
    if (rows.length > 0) yield { batch: entry.batch, rows };
  }
}
