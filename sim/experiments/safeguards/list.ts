import { noFaults } from "../../platform/faults.ts";
import type { ScenarioOptions } from "../../scenario/options.ts";

/** Makes one method of a file return `value` at once. */
interface Cut {
  file: string;
  method: string;
  value: string;
}

export interface Safeguard {
  name: string;
  /** Several, where one check backs up another. */
  cuts: Cut[];
  /** Makes the race that it guards against less rare. Seeds pass with these options while the safeguard is in. */
  options?: ScenarioOptions;
}

const cell = (file: string, method: string, value = "") => ({ file: `durable-objects/cell/${file}.ts`, method, value });
const root = (file: string, method: string, value = "") => ({
  file: `durable-objects/rendezvous/${file}.ts`,
  method,
  value,
});

const tunables = {
  identityMs: 2000,
  segmentEntries: 3,
  compactAfterMs: 0,
  fileReadings: 40,
  taskReadings: 30,
  graceMs: 120_000,
  paneMs: 1000,
};
const forgetful: ScenarioOptions = {
  tunables,
  deletions: 0,
  settings: { clock: "wall", lateness: undefined } as object,
};
const deleting: ScenarioOptions = { ...forgetful, deletions: 3 };
const calm: ScenarioOptions = { ...forgetful, faults: noFaults, cuts: 0, durationMs: 90_000 };
/** A resend is unsure at two leaves, and the order to settle it at one arrives after the other has. */
const settlingLate: ScenarioOptions = {
  ...calm,
  settings: { ...forgetful.settings, epoch: "200ms", cellCapacity: 6, dedupe: true },
  faults: { ...noFaults, replyLoss: 0.1 },
  stalled: { settle: 1 },
};
/** Leaves fail over with readings that the panes have, and that are then resent to their successors. */
const failingOver: ScenarioOptions = {
  ...forgetful,
  tunables: { ...tunables, identityMs: 600_000 },
  settings: { ...forgetful.settings, replicas: 1, epoch: "100ms", dedupe: true },
  faults: { ...noFaults, replyLoss: 0.2 },
  durationMs: 90_000,
  cuts: 4,
};

/** No leaf is replaced, so one that is cut off stays in the way of settling. */
const waitingForHosts: ScenarioOptions = {
  ...calm,
  settings: { ...settlingLate.settings, replicas: 0 },
  cuts: 4,
};

export const safeguards: Safeguard[] = [
  { name: "unsure", cuts: [cell("dedupe/drop-duplicates", "#identitiesCover", "true")], options: forgetful },
  {
    name: "source-newest",
    cuts: [cell("dedupe/drop-duplicates", "#newerThanTheirSources", "rows")],
    options: forgetful,
  },
  { name: "floor", cuts: [cell("dedupe/drop-duplicates", "#isAboveFloor", "true")], options: forgetful },
  { name: "floors-handed-over", cuts: [cell("handover/sender", "#lastPiece", "{}")], options: forgetful },
  {
    name: "fence",
    cuts: [root("windows/window-engine", "#isFenced", "false"), cell("shipping/shipper", "get #deposed", "false")],
    options: failingOver,
  },

  { name: "successor-marks", cuts: [cell("failover/takeover", "#distrustThePast")], options: failingOver },
  { name: "key-marks", cuts: [root("marks/key-marks", "add")], options: failingOver },
  { name: "held-by-marks", cuts: [root("archive/settling", "#holdersAmong", "new Map()")], options: failingOver },
  { name: "transfers-once", cuts: [cell("failover/transfer-receiver", "#isRepeat", "false")], options: failingOver },
  { name: "repeats", cuts: [root("archive/repeat-search", "dueAt", "Infinity")], options: forgetful },
  { name: "retires-settled", cuts: [cell("leaf", "get #isSettled", "true")], options: forgetful },
  { name: "retires-archived", cuts: [cell("leaf", "#isArchived", "true")], options: { deletions: 0 } },
  { name: "trims-indexed", cuts: [cell("archiving/archiver", "get needsLogAfter", "Infinity")] },
  {
    name: "trims-stable",
    cuts: [root("archive/archive", "async #stableThrough", "this.#files.ranges.indexed(leaf)")],
    options: forgetful,
  },
  { name: "ranges-in-order", cuts: [root("archive/leaf-ranges", "#follows", "true")], options: forgetful },
  {
    name: "ranges-applied",
    cuts: [
      cell("archiving/archiver", "get #writableThrough", "this.#log.last"),
      root("archive/leaf-ranges", "#isApplied", "true"),
    ],
    options: forgetful,
  },
  { name: "settling-every-leaf", cuts: [root("archive/settling", "#isWhole", "true")], options: waitingForHosts },
  { name: "settling-rounds", cuts: [cell("dedupe/settler", "#isCurrent", "true")], options: settlingLate },
  {
    name: "deletion-settles",
    cuts: [root("archive/deletion", "#mustSettle", "false")],
    options: { ...calm, deletions: 8, stalled: { readUnsure: 0.5 } },
  },
  { name: "deletion-archives", cuts: [root("archive/deletion", "async #archiveLogs")], options: deleting },
  {
    name: "deletion-holds-compaction",
    cuts: [root("archive/deletion", "get isRewriting", "false")],
    options: deleting,
  },
  { name: "deletion-floor", cuts: [root("archive/deletion", "async #raiseFloor")], options: deleting },
  {
    name: "trash-grace",
    cuts: [root("archive/trash", "#keptUntil", "Math.floor(this.#port.now())")],
    options: { ...calm, stalled: { read: 0.5 } },
  },
  { name: "sweep", cuts: [root("archive/sweep", "#wasIndexed", "true")], options: forgetful },
  { name: "sweep-spares", cuts: [root("archive/sweep", "spare")], options: forgetful },
  { name: "dropped-panes-missing", cuts: [root("rebuild/coverage", "dropped")], options: forgetful },
  { name: "rebuild-layer", cuts: [root("panes/panes", "#setAside")], options: forgetful },
  {
    name: "rebuild-checkpoint",
    cuts: [root("rebuild/scans", "#flushParcels", "this.#engine.aggregates.panes.flush()")],
    options: forgetful,
  },
  { name: "rebuild-cancelled", cuts: [root("panes/panes", "cancelRebuild")], options: deleting },
  { name: "rebuild-blocks", cuts: [root("panes/blocks", "drop")], options: deleting },
  { name: "emptied", cuts: [root("windows/window-closer", "#markEmptied")], options: deleting },
];

/** Throws if the file has no such method, so that a rename cannot turn a cut off unnoticed. */
export function sourceWithout(source: string, { file, method, value }: Cut): string {
  const start = source.indexOf(`\n  ${method}(`);
  if (start < 0) throw new Error(`${file} has no method ${method}.`);
  const body = source.indexOf("{\n    ", start + source.slice(start).search(/\)(: .*)? \{\n/)) + 1;
  return `${source.slice(0, body)} return ${value};${source.slice(body)}`;
}
