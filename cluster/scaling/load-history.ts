import { historyEpochs, windowEpochs } from "../../core/adaptation/triggers.ts";
import { getOrCreate } from "../../core/lists.ts";
import type { Sample } from "../../core/protocol/messages/messages.ts";
import { callsPerSecondMax, type Load } from "../../core/tree/load.ts";
import { before, sortable, under } from "../../runtime/storage/keys.ts";
import type { Records } from "../../runtime/storage/records.ts";

const prefix = "signature/";
/** A sample's entries come in fours: member, work, calls, `parting` calls. */
const stride = 4;

interface Totalled extends Sample {
  work: number;
  calls: number;
  parting: number;
}

/** A cell's capacity. It is a function because settings change. */
export type Capacity = () => { epochMs: number; workPerSecond: number };

/**
 * The load that each member of a cell (a leaf's slot, or a branch's child) caused in each recent epoch. A cell's load
 * is the sum of its members', so the history follows them when they move. An epoch with no sample counts as zero.
 */
export class LoadHistory {
  readonly #records: Records;
  readonly #capacity: Capacity;
  #samples: Totalled[];
  #open: { time: number; entries: number[]; places: Map<number, number> } | undefined;
  #unsaved: Totalled[] = [];
  #savedAt = 0;

  constructor(records: Records, capacity: Capacity) {
    this.#records = records;
    this.#capacity = capacity;
    this.#samples = records.keys(under(prefix)).flatMap((key) => {
      const { value, bytes } = records.read<[time: number, length: number][]>(key)!;
      let offset = bytes.byteOffset;
      return value.map(([time, length]) => {
        offset += length * 4;
        return totalled({ time, entries: new Float32Array(bytes.buffer, offset - length * 4, length) });
      });
    });
  }

  /** `parting` is the part of `calls` that a split could take away from this cell. */
  add(now: number, member: number, work: number, calls: number, parting = calls): void {
    const { epochMs } = this.#capacity();
    if (this.#open && Math.floor(this.#open.time / epochMs) !== Math.floor(now / epochMs)) this.#seal();
    this.#open ??= { time: now, entries: [], places: new Map() };
    const { entries, places } = this.#open;
    let place = places.get(member);
    if (place === undefined) {
      place = entries.push(member, 0, 0, 0) - stride;
      places.set(member, place);
    }
    entries[place + 1]! += work;
    entries[place + 2]! += calls;
    entries[place + 3]! += parting;
  }

  /** The cell's load over the last `historyEpochs` that have ended by `now`. */
  load(now: number): Load & { parting: Float64Array } {
    const series = () => new Float64Array(historyEpochs);
    const load = { work: series(), calls: series(), parting: series() };
    const { perWork, perCall } = this.#shares;
    for (const [index, { work, calls, parting }] of this.#recent(now, historyEpochs)) {
      load.work[index]! += work * perWork;
      load.calls[index]! += calls * perCall;
      load.parting[index]! += parting * perCall;
    }
    return load;
  }

  /** The load of each member that has had any, over the last `windowEpochs`. */
  loadByMember(now: number): Map<number, Load> {
    const series = () => new Float64Array(windowEpochs);
    const members = new Map<number, Load>();
    const { perWork, perCall } = this.#shares;
    for (const [index, { entries }] of this.#recent(now, windowEpochs)) {
      for (let place = 0; place < entries.length; place += stride) {
        const load = getOrCreate(members, entries[place]!, () => ({ work: series(), calls: series() }));
        load.work[index]! += entries[place + 1]! * perWork;
        load.calls[index]! += entries[place + 2]! * perCall;
      }
    }
    return members;
  }

  /** Writes the unsaved samples once they add up to an epoch at full capacity. Less is not worth a row. */
  saveIfWorthwhile(now: number): void {
    const { perWork, perCall } = this.#shares;
    this.#expire(now);
    const unsaved = this.#unsaved.reduce((sum, { work, calls }) => sum + work * perWork + calls * perCall, 0);
    if (unsaved < 1) return;
    this.#records.deleteRange(before(prefix, this.#keepFrom(now)));
    this.#write(now, this.#unsaved);
  }

  samplesOf(members: ReadonlySet<number>): Sample[] {
    this.#seal();
    return this.#samples
      .map((sample) => only(sample, (member) => members.has(member)))
      .filter(({ entries }) => entries.length > 0);
  }

  /** Keeps only some members' history, and adds the samples of new members. */
  rebuild(now: number, keeps: (member: number) => boolean, added: Sample[] = []): void {
    this.#seal();
    this.#samples = [...this.#samples.map((sample) => only(sample, keeps)), ...added]
      .filter(({ entries }) => entries.length > 0)
      .map(totalled);
    this.#records.deleteRange(under(prefix));
    this.#write(now, this.#samples);
  }

  get #shares(): { perWork: number; perCall: number } {
    const { epochMs, workPerSecond } = this.#capacity();
    return { perWork: 1000 / (workPerSecond * epochMs), perCall: 1000 / (callsPerSecondMax * epochMs) };
  }

  #keepFrom(now: number): number {
    return now - (historyEpochs + 1) * this.#capacity().epochMs;
  }

  /** The samples of the last `epochs` that have ended, each with its place among them. */
  *#recent(now: number, epochs: number): Generator<[index: number, sample: Totalled]> {
    const { epochMs } = this.#capacity();
    this.#expire(now);
    const first = Math.floor(now / epochMs) - epochs;
    for (const sample of this.#samples) {
      const index = Math.floor(sample.time / epochMs) - first;
      if (index >= 0 && index < epochs) yield [index, sample];
    }
  }

  #expire(now: number): void {
    const { epochMs } = this.#capacity();
    if (this.#open && Math.floor(this.#open.time / epochMs) < Math.floor(now / epochMs)) this.#seal();
    const keepFrom = this.#keepFrom(now);
    this.#samples = this.#samples.filter(({ time }) => time >= keepFrom);
    this.#unsaved = this.#unsaved.filter(({ time }) => time >= keepFrom);
  }

  #seal(): void {
    if (!this.#open) return;
    const sample = totalled({ time: this.#open.time, entries: Float32Array.from(this.#open.entries) });
    this.#samples.push(sample);
    this.#unsaved.push(sample);
    this.#open = undefined;
  }

  #write(now: number, samples: Sample[]): void {
    this.#savedAt = Math.max(Math.ceil(now), this.#savedAt + 1);
    const header = samples.map(({ time, entries }) => [time, entries.length]);
    const parts = samples.map(({ entries }) => new Uint8Array(entries.buffer, entries.byteOffset, entries.byteLength));
    if (samples.length > 0) this.#records.put(prefix + sortable(this.#savedAt), header, ...parts);
    this.#unsaved = [];
  }
}

function totalled({ time, entries }: Sample): Totalled {
  const sample = { time, entries, work: 0, calls: 0, parting: 0 };
  for (let place = 0; place < entries.length; place += stride) {
    sample.work += entries[place + 1]!;
    sample.calls += entries[place + 2]!;
    sample.parting += entries[place + 3]!;
  }
  return sample;
}

function only({ time, entries }: Sample, keeps: (member: number) => boolean): Sample {
  return { time, entries: entries.filter((_, place) => keeps(entries[place - (place % stride)]!)) };
}
