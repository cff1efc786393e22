import { Batch } from "../../core/batch/batch.ts";
import type { Directory } from "../../core/protocol/directory.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Admission, Ingest, Refusal, Reply } from "../../core/protocol/messages.ts";
import { type Tuning, tuningOf } from "../../core/protocol/settings.ts";
import { formatDuration } from "../../core/protocol/time.ts";
import { directoryKey } from "../kit/directory-copy.ts";
import { Pump } from "../kit/pump.ts";
import type { Records } from "../kit/records.ts";
import type { Port } from "../port.ts";
import { admit, boundsAt, countVerdicts, identityMarginMs } from "./admission.ts";
import { Forwarding, type ForwardingState } from "./forwarding.ts";
import { Identities } from "./identities.ts";
import { KeyReceipts } from "./key-receipts.ts";
import { Log, rowsOf } from "./log.ts";
import { RecentAnswers } from "./recent-answers.ts";
import { Shipping, type ShippingState } from "./shipping.ts";

const progressKey = "progress";

/** A cold start reads the log back as far as the last checkpoint, so these bound its work and the leaf's memory. */
const checkpointEvery = { entries: 64, identities: 32_768, bytes: 4 * 1024 * 1024 };

interface Progress {
  shipping: ShippingState;
  forwarding: ForwardingState;
  /** The identities of every sequence up to this one are in their pages. */
  checkpointed: number;
  trimmed: number;
}

/** A cell that takes readings: it drops duplicates, logs the rest and answers; shipping and forwarding follow. */
export class Leaf {
  directory: Directory;
  tuning: Tuning;
  readonly #port: Port;
  readonly #records: Records;
  readonly #progress: Progress;
  #savedProgress: string;
  readonly #log: Log;
  readonly #identities: Identities;
  readonly #shipping: Shipping;
  readonly #forwarding: Forwarding;
  readonly #pumps: { shipping: Pump; forwarding: Pump };
  readonly #answers = new RecentAnswers();
  #sinceCheckpoint = { entries: 0, bytes: 0 };

  constructor(port: Port, records: Records, directory: Directory) {
    this.#port = port;
    this.#records = records;
    this.directory = directory;
    this.tuning = tuningOf(directory.settings);
    this.#progress = records.get<Progress>(progressKey) ?? {
      shipping: { stable: 0, quiet: true, failingSince: null },
      forwarding: { through: 0, gap: null },
      checkpointed: 0,
      trimmed: 0,
    };
    this.#savedProgress = JSON.stringify(this.#progress);
    this.#log = new Log(records, this.#progress.trimmed);
    this.#identities = new Identities(records);
    this.#shipping = new Shipping(port, this.#log, this, this.#progress.shipping);
    this.#forwarding = new Forwarding(port, this.#log, this, this.#progress.forwarding);
    this.#pumps = { shipping: new Pump(port, this.#shipping), forwarding: new Pump(port, this.#forwarding) };

    for (const entry of this.#log.after(this.#progress.checkpointed)) {
      for (const row of rowsOf(entry)) this.#identities.add(entry.batch!, row);
      this.#logged(entry.batch);
    }
  }

  adopt(directory: Directory): void {
    if (directory.version <= this.directory.version) return;
    this.#records.put(directoryKey, directory);
    this.directory = directory;
    this.tuning = tuningOf(directory.settings);
    // A shorter epoch or a seal brings deadlines forward.
    this.#port.wakeBy(Math.min(this.#pumpsCheckAt(), this.#sweepAt(this.#port.now())));
  }

  /** No await: a reading's identity and its data commit together or not at all. */
  ingest(request: Ingest): Reply<Admission> {
    const now = this.#port.now();
    const earlier = this.#answers.get(request.callId);
    if (earlier) return { ok: true, ...earlier };
    const reply = this.#refusal(now) ?? { ok: true, verdicts: this.#accept(request, now), judgedAt: now };
    if (reply.ok) this.#answers.add(request.callId, reply);
    this.#port.background(this.#pump());
    this.#port.wakeBy(this.#pumpsCheckAt());
    return reply;
  }

  /** True once all that was acknowledged before the call is stable. */
  drain(): Promise<boolean> {
    const { last } = this.#log;
    return this.#pumps.shipping.runUntil(() => this.#shipping.state.stable >= last);
  }

  alarm(): void {
    const now = this.#port.now();
    // Saved here too, or a leaf that lost its memory between every two alarms would never get ahead.
    this.#port.background(this.#pump().then(() => this.#saveAndTrim()));
    const sweepAt = this.#sweepAt(now);
    if (this.#sinceCheckpoint.entries >= checkpointEvery.entries || sweepAt <= now) this.#checkpoint(now);
    this.#saveAndTrim();
    this.#port.wakeBy(Math.min(this.#pumpsCheckAt(), this.#sweepAt(now)));
  }

  #accept({ batch: bytes, rejected, keyed }: Ingest, now: number): Uint8Array {
    const batch = bytes && new Batch(bytes);
    const byKey = keyed && { ...keyed, receipts: new KeyReceipts(this.#records, keyed.key, now) };
    const bounds = boundsAt(now, this.directory, this.tuning);
    const verdicts = batch ? admit(batch, bounds, this.#identities, byKey) : new Uint8Array(0);
    const counts = countVerdicts(verdicts);
    counts.rejected += rejected;

    const watched = this.#forwarding.gateways.length > 0;
    const kept = counts.accepted > 0 || (watched && counts.late > 0) ? batch : null;
    this.#log.append({ acceptedAt: now, counts, watched }, kept && { batch: kept, verdicts });
    this.#logged(kept);
    const full =
      this.#identities.recentCount >= checkpointEvery.identities ||
      this.#sinceCheckpoint.bytes >= checkpointEvery.bytes;
    if (full) this.#checkpoint(now);
    return verdicts;
  }

  #refusal(now: number): Refusal | undefined {
    const { failingSince } = this.#shipping.state;
    if (failingSince !== null && now - failingSince > limits.backlogMsMax) {
      const message = `The stream's results have been out of reach for ${formatDuration(now - failingSince)}.`;
      return { ok: false, code: "cut_off", message };
    }
    if (this.#shipping.backlog > limits.backlogReadingsMax) {
      return { ok: false, code: "overloaded", message: "Readings are arriving faster than the queries can take them." };
    }
    return undefined;
  }

  #logged(batch: Batch | null): void {
    this.#sinceCheckpoint.entries++;
    this.#sinceCheckpoint.bytes += batch?.bytes.length ?? 0;
  }

  #pump(): Promise<unknown> {
    return Promise.all([this.#pumps.forwarding.run(), this.#pumps.shipping.run()]);
  }

  #pumpsCheckAt(): number {
    const { epochMs } = this.tuning;
    return Math.min(this.#pumps.shipping.checkAt(epochMs), this.#pumps.forwarding.checkAt(epochMs));
  }

  /** When an idle leaf should wake once more to free storage. A little is left for the next reading to clear. */
  #sweepAt(now: number): number {
    const newest = this.#identities.bulkThrough;
    const { clock, latenessMs } = this.tuning;
    if (newest !== undefined && newest < this.directory.lateBefore) return now;
    const identitiesAt =
      newest !== undefined && clock === "wall" ? newest + latenessMs + identityMarginMs + 1 : undefined;
    const receiptsAt = KeyReceipts.bulkExpiry(this.#records);
    return Math.min(identitiesAt ?? Number.POSITIVE_INFINITY, receiptsAt ?? Number.POSITIVE_INFINITY);
  }

  #checkpoint(now: number): void {
    this.#identities.flush(boundsAt(now, this.directory, this.tuning).rememberedFrom);
    KeyReceipts.forgetOld(this.#records, now);
    this.#progress.checkpointed = this.#log.last;
    this.#sinceCheckpoint = { entries: 0, bytes: 0 };
    this.#saveAndTrim();
  }

  #saveAndTrim(): void {
    const progress = this.#progress;
    const needless = Math.min(progress.shipping.stable, progress.forwarding.through, progress.checkpointed);
    if (needless > progress.trimmed) {
      this.#log.trim(needless);
      progress.trimmed = needless;
    }
    const json = JSON.stringify(progress);
    if (json !== this.#savedProgress) this.#records.put(progressKey, progress);
    this.#savedProgress = json;
  }
}
