import { setTimeout as sleep } from "node:timers/promises";
import { noCounts } from "../../core/protocol/data/parcel.ts";
import type { Value } from "../../core/protocol/data/reading.ts";
import { formatDuration, formatTime } from "../../core/protocol/time.ts";
import type { Api } from "../api.ts";
import type { Parsing } from "../input/parsing.ts";
import type { FileLine, Piece } from "../input/pieces.ts";
import { SpillingCounter } from "../input/spilling-counter.ts";
import { interruption } from "../interruption.ts";
import { printStderr, showProgress } from "../output/terminal.ts";
import { counted } from "../output/text.ts";
import { Sender } from "../send/sender.ts";
import { batchesOf } from "./decoding.ts";
import type { Job } from "./job.ts";
import { TimeSorter } from "./time-sorter.ts";

/** Readings that fall due within one tick share a request. */
const tickMs = 100;
const requestCharactersMax = 1024 * 1024;

const noTime = {
  code: "no_time",
  message: "The reading has no time to be played at. If a field holds one, name it with --time-field.",
};

interface Recorded {
  timeMs: number;
  place: FileLine;
  fields: Record<string, Value>;
}

interface Span {
  count: number;
  firstMs: number;
  lastMs: number;
}

interface Target {
  api: Api;
  stream: string;
  speed: number;
  dedupe: boolean;
}

/** Sends the inputs' readings in order of time and at their recorded pace, each stamped with the moment it falls due. */
export async function playLive(job: Job, parsing: Parsing, to: Target) {
  const sorter = new TimeSorter<Recorded>();
  try {
    const span = await record(job, parsing, sorter, to.dedupe && job.inputs.length > 1);
    if (span.count === 0) return;
    const duration = formatDuration((span.lastMs - span.firstMs) / to.speed);
    const recorded = `recorded from ${formatTime(span.firstMs)} to ${formatTime(span.lastMs)}`;
    printStderr(`Playing ${counted(span.count, "reading")}, ${recorded}, in ${duration}.`);
    const decoded: Parsing = { sourceField: "source", timeField: "time", precision: "ms", region: parsing.region };
    await new Sender(to.api, to.stream, decoded, job.report).sendPieces(piecesDue(sorter.sorted(), span, to.speed));
  } finally {
    sorter.discard();
  }
}

/**
 * Loads the inputs into `sorter`. With `mayOverlap` it drops readings that an earlier input had too, since the server
 * cannot tell those from equal readings of one input once the inputs are merged.
 */
async function record(job: Job, parsing: Parsing, sorter: TimeSorter<Recorded>, mayOverlap: boolean): Promise<Span> {
  const seen = new SpillingCounter();
  const span = { count: 0, firstMs: Number.POSITIVE_INFINITY, lastMs: Number.NEGATIVE_INFINITY };
  for await (const { batch, placeOf } of batchesOf(job, parsing, { identify: mayOverlap })) {
    const identities = new Int32Array(batch.identities);
    for (const [row, timeMs] of batch.times.entries()) {
      if (batch.stamped[row]) {
        job.report.add({ placeOf }, { ...noCounts(), rejected: 1, problems: [{ index: row, line: row, ...noTime }] });
        continue;
      }
      if (mayOverlap && seen.count(identities, 2 * row, timeMs) > 0) {
        job.report.counts.duplicate++;
        continue;
      }
      const fields = { ...Object.fromEntries(batch.entries(row)), source: batch.source(row) };
      sorter.add({ timeMs, place: placeOf(row), fields });
      span.count++;
      span.firstMs = Math.min(span.firstMs, timeMs);
      span.lastMs = Math.max(span.lastMs, timeMs);
    }
  }
  seen.clear();
  return span;
}

/** Each piece comes when its readings fall due. */
async function* piecesDue(readings: AsyncIterable<Recorded>, span: Span, speed: number): AsyncGenerator<Piece> {
  const startMs = Date.now();
  let due: { line: string; place: FileLine }[] = [];
  let dueCharacters = 0;
  let sentCount = 0;
  function* flush() {
    if (due.length > 0) yield pieceOf(due);
    sentCount += due.length;
    due = [];
    dueCharacters = 0;
    showProgress(sentCount / span.count, counted(sentCount, "reading"));
  }

  let nowMs = startMs;
  for await (const { timeMs, place, fields } of readings) {
    const time = startMs + (timeMs - span.firstMs) / speed;
    if (time > nowMs || dueCharacters > requestCharactersMax) {
      yield* flush();
      await sleepUntil(time > nowMs ? Math.max(time, nowMs + tickMs) : nowMs);
      nowMs = Date.now();
    }
    const line = JSON.stringify({ ...fields, time });
    due.push({ line, place });
    dueCharacters += line.length;
  }
  yield* flush();
}

function pieceOf(readings: { line: string; place: FileLine }[]): Piece {
  return {
    body: Buffer.from(readings.map(({ line }) => line).join("\n")),
    contentType: "application/x-ndjson",
    isFirst: false,
    firstLine: 1,
    placeOf: (line) => readings[line - 1]!.place,
  };
}

/** In steps, since one timer holds no more than 24 days. */
async function sleepUntil(timeMs: number): Promise<void> {
  while (Date.now() < timeMs) await sleep(Math.min(timeMs - Date.now(), 60_000), undefined, { signal: interruption });
}
