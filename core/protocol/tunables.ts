/**
 * The sizes and periods of the archive's background work. No answer depends on them. Roles read them from the port, so
 * that the simulator can shrink them until a run of a few minutes writes, compacts and sweeps many files.
 */
export const defaultTunables = {
  /** How long a leaf keeps a reading's identity. Older resends are settled against the archive. */
  identityMs: 15 * 60_000,
  /** A leaf writes a segment once it has this many bytes of decoded batches or entries, or its first entry is this old. */
  segmentBytes: 12 * 1024 * 1024,
  segmentEntries: 8192,
  segmentMs: 60 * 60_000,
  /**
   * How long a quiet leaf waits before it asks for its log, or its index entries, to be made stable. Its next parcel
   * mostly saves it the call, since a rendezvous with little traffic syncs its standbys about once a minute.
   */
  stableWithinMs: 75_000,
  /** How long a leaf's segment waits for others before it is made Parquet, if too few come to fill a file. */
  compactAfterMs: 10_000,
  /** The readings of a full Parquet file. */
  fileReadings: 250_000,
  /** About how many readings one scanner reads in one call. */
  taskReadings: 500_000,
  /** How long a file outlives its index entry, for the scans that may hold it, and how long one may wait to get one. */
  graceMs: 60 * 60_000,
  /** How long the panes of a closed window are kept for stragglers, at least. Later ones cause a rebuild. */
  paneMs: 60 * 60_000,
  /** Past this much, a query's oldest results move to the bucket, in files of about this size before gzip. */
  historyBytes: 256 * 1024 * 1024,
  historyFileBytes: 4 * 1024 * 1024,
  /** The windows that a query over queries reads from one input's history in one call. */
  recallWindows: 1000,
};

export type Tunables = typeof defaultTunables;
