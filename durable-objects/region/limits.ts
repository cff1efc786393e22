import { reportEveryMs } from "../../core/protocol/messages/region.ts";

/** The mean time between a busy region's probes. Even with jitter, it is too short for the object to be evicted. */
export const probeMs = 5000;
/** Enough for an object to be created on the far side of the world. */
export const probeDeadlineMs = 3000;
/** Long enough for a report to survive the loss of the next one. */
export const reportTtlMs = 2.5 * reportEveryMs;
/** How often the state that changes with every probe is written. */
export const checkpointMs = 60_000;

/** Past this many, reports from further objects are answered but not counted. */
export const reportsMax = 4096;
/** A report's links past this many are ignored. */
export const linksPerReportMax = 64;
/** The other hosts that a region tracks. Past this many, a new host replaces a silent one, or is ignored. */
export const hostsMax = 1024;
/** The most sightings in one message. Up to this, a message carries one for every sixteen hosts. */
export const rumoursMax = 32;
/** The hosts whose round trips are kept. Past this many, the least recently measured is dropped. */
export const measuredMax = 48;
