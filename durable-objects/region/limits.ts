import { reportEveryMs } from "../../core/protocol/messages/region.ts";

/** The mean time between a busy region's probes. With its jitter, it is too short for memory to be lost. */
export const probeMs = 5000;
/** Enough for an object to be created on the far side of the world. */
export const probeDeadlineMs = 3000;
/** A report outlasts the loss of the next one. */
export const reportTtlMs = 2.5 * reportEveryMs;
/** What changes with every probe is written this seldom. */
export const checkpointMs = 60_000;

/** Past it, the reports of further objects are answered but not counted. */
export const reportsMax = 4096;
/** A report's further links are ignored. */
export const linksPerReportMax = 64;
/** Other hosts that a region knows of. Past it, a new one takes the place of a silent one, or is ignored. */
export const hostsMax = 1024;
/** Sightings in one message. Below it, one for every sixteen hosts. */
export const rumoursMax = 32;
/** Hosts whose round trips are remembered. Past it, the one longest unmeasured is forgotten. */
export const measuredMax = 48;
