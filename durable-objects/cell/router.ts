import { Batch } from "../../core/batch/batch.ts";
import { type DecodeOptions, decodeReadings, type Part } from "../../core/formats/decode.ts";
import type { Directory } from "../../core/protocol/directory.ts";
import { limits } from "../../core/protocol/limits.ts";
import { gone, type Ingest, type RefusedRequest } from "../../core/protocol/messages.ts";
import { addCounts, type Counts, noCounts } from "../../core/protocol/parcel.ts";
import type { Problem } from "../../core/protocol/reading.ts";
import type { Region } from "../../core/protocol/regions.ts";
import type { Settings } from "../../core/protocol/settings.ts";
import { randomId, retrying } from "../control/calls.ts";
import { Failure, failureOf } from "../control/failure.ts";
import { ensureStream, findStream } from "../control/streams.ts";
import type { Caller } from "../port.ts";
import { countVerdicts } from "./admission.ts";
import { problemsOf } from "./problems.ts";

const cachedDirectoriesMax = 1000;

/** A request's readings, not yet decoded. */
export interface Submission {
  stream: string;
  body: Uint8Array;
  /** What the request itself says about reading its body. It overrides the stream's settings. */
  options: Omit<DecodeOptions, "nowMs" | "requestKey" | "dedupe">;
  idempotencyKey: string | undefined;
  region: Region;
}

export interface Outcome extends Counts {
  problems: Problem[];
}

/**
 * Gets readings to their leaf. It lives outside the objects, in each Worker, and trusts the directories that it has
 * cached until a leaf says otherwise, so a steady write is one call.
 */
export class Router {
  readonly #directories = new Map<string, Directory>();

  /** Returns once the readings are durable. */
  async submit(caller: Caller, submission: Submission): Promise<Outcome> {
    const { stream, region } = submission;
    // The same for every attempt, so that the router's own retries are duplicates even with no timestamps.
    const stamp = { nowMs: caller.now(), requestKey: submission.idempotencyKey ?? randomId(caller) };
    const decode = (settings: Settings = {}) => {
      const { sourceField, timeField, inputTimezone, columns, delimiter, decimal, dedupe = true } = settings;
      const options = { sourceField, timeField, inputTimezone, columns, delimiter, decimal, dedupe };
      return decodeReadings(submission.body, { ...options, ...submission.options, ...stamp });
    };

    for (let attempt = 0; attempt < 8; attempt++) {
      const cached = this.#directories.get(stream);
      const found = cached ?? (await findStream(caller, stream));
      const decoded = decode(found?.settings);
      if (!decoded.ok) {
        // Perhaps the settings have just been mended. And a body that cannot be read creates no stream.
        const current = cached ? await this.#refresh(caller, stream) : found;
        if (cached && !sameSettings(cached, current)) continue;
        throw new Failure(decoded.status, decoded.code, decoded.message);
      }
      const directory = this.#remember(found ?? (await ensureStream(caller, stream, region)).directory);
      if (!sameSettings(found, directory)) continue;
      const outcome = await this.#send(caller, directory, decoded, submission.idempotencyKey);
      if (outcome) return outcome;
    }
    throw new Failure(503, "unavailable", "The stream's settings kept changing. Send the request again.");
  }

  /** Adds a request to the stream's list of refused ones, if that can be done. */
  async noteRefused(caller: Caller, stream: string, refused: Omit<RefusedRequest, "time">): Promise<void> {
    const { status, code, message } = refused;
    const directory = this.#directories.get(stream) ?? (await this.#refresh(caller, stream).catch(() => null));
    if (!directory) return;
    await caller.call("rendezvous", directory.rendezvous, "noteRefused", { time: caller.now(), status, code, message });
  }

  /** Undefined if nothing has been taken and the body must be decoded again, under another directory. */
  async #send(
    caller: Caller,
    decodedUnder: Directory,
    decoded: { parts: Part[]; rejected: number; problems: Problem[] },
    key: string | undefined,
  ): Promise<Outcome | undefined> {
    const counts = noCounts();
    const problems = [...decoded.problems];
    let directory = decodedUnder;
    /** Once a leaf may have taken some rows, decoding again could give them new identities. */
    let committed = false;
    const parts = decoded.parts.length > 0 ? decoded.parts : [null];

    for (let index = 0; index < parts.length; ) {
      const part = parts[index];
      const dedupe = decodedUnder.settings.dedupe !== false;
      const request: Ingest = {
        callId: randomId(caller),
        directoryVersion: directory.version,
        batch: part?.bytes ?? null,
        rejected: index === 0 ? decoded.rejected : 0,
        keyed: part && key !== undefined ? { key, positions: part.indexes, all: !dedupe } : null,
      };
      const reply = await retrying(caller, async () => {
        const reply = await caller.call("cell", directory.leaves[0]!, "ingest", request);
        committed ||= reply.ok || reply.code === "unreachable";
        return reply;
      });

      if (reply.ok) {
        const verdicts = countVerdicts(reply.verdicts);
        addCounts(counts, verdicts);
        if (part && verdicts.late + verdicts.rejected > 0) {
          problems.push(...problemsOf(new Batch(part.bytes), part, reply, directory));
        }
        index++;
      } else if (reply.code === "stale") {
        directory = this.#remember(reply.directory);
        if (!committed && !sameSettings(decodedUnder, directory)) return undefined;
      } else if (reply.code === "gone") {
        this.#directories.delete(directory.stream);
        if (index > 0) throw failureOf(gone);
        return undefined;
      } else throw failureOf(reply);
    }

    counts.rejected += decoded.rejected;
    return {
      ...counts,
      problems: problems.sort((left, right) => left.index - right.index).slice(0, limits.problemsMax),
    };
  }

  async #refresh(caller: Caller, stream: string): Promise<Directory | null> {
    this.#directories.delete(stream);
    const directory = await findStream(caller, stream);
    return directory && this.#remember(directory);
  }

  #remember(directory: Directory): Directory {
    this.#directories.delete(directory.stream);
    this.#directories.set(directory.stream, directory);
    if (this.#directories.size > cachedDirectoriesMax) this.#directories.delete(this.#directories.keys().next().value!);
    return directory;
  }
}

function sameSettings(left: Directory | null, right: Directory | null): boolean {
  return left === right || JSON.stringify(left?.settings ?? {}) === JSON.stringify(right?.settings ?? {});
}
