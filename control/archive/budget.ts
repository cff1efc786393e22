import type { ScanOptions } from "../../cluster/archive/scan.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Credential } from "../../core/protocol/metadata/tokens.ts";
import { StepMeter } from "../../core/sql/cost.ts";

/** The budget for one scan, less the share that `readingsRead` have used. Undefined stands for the admin token. */
export function scanOptionsOf(credential: Credential | undefined, readingsRead = 0): ScanOptions {
  const [readings, steps] = credential
    ? [limits.tokenScanReadingsMax, limits.tokenScanStepsMax]
    : [limits.scanReadingsMax, limits.scanStepsMax];
  const left = Math.max(0, readings - readingsRead);
  return { budget: { readings: left, steps: Math.floor(steps * (left / readings)) } };
}

/** Counts the steps of making an answer from what was read. */
export function answerMeterOf(credential: Credential | undefined): StepMeter {
  return new StepMeter(credential ? limits.tokenAnswerStepsMax : limits.answerStepsMax);
}
