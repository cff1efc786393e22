import type { Replication } from "../../core/protocol/messages/operators.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { revisableMsOf, type Tuning, tuningOf } from "../../core/protocol/metadata/settings.ts";

/** The part of a `StreamQueryWork` that comes from the stream. */
export function streamSettingsOf({ incarnation, version, settings }: Directory) {
  const tuning = tuningOf(settings);
  const { clock, retentionMs, waitMs } = tuning;
  return {
    stream: incarnation,
    directoryVersion: version,
    clock,
    retentionMs,
    waitMs,
    revisableMs: revisableMsOf(tuning),
    replication: replicationOf(tuning),
  };
}

export function replicationOf({ replicas, replicaPlacement }: Tuning): Replication {
  return replicas === 0 ? "none" : replicaPlacement;
}

/** For an operator with several inputs, the safest of theirs. An input of an earlier release has the default. */
export function safestReplication(inputs: { replication?: Replication | undefined }[]): Replication {
  const all = inputs.map(({ replication = "near" }) => replication);
  return all.includes("far") ? "far" : all.includes("near") ? "near" : "none";
}
