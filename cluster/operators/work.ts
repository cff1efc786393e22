import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { revisableMsOf, tuningOf } from "../../core/protocol/metadata/settings.ts";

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
  };
}
