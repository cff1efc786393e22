import type { ScanOptions } from "../../cluster/archive/scan.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Credential } from "../../core/protocol/metadata/tokens.ts";

/** The budget for one scan. Undefined stands for the admin token. */
export function scanOptionsOf(credential: Credential | undefined): ScanOptions {
  return credential
    ? { budget: { readings: limits.tokenScanReadingsMax, steps: limits.tokenScanStepsMax } }
    : { budget: { readings: limits.scanReadingsMax, steps: limits.scanStepsMax } };
}
