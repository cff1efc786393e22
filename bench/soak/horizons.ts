/** Short, so that panes, identities, logs, files and history are all being freed for most of a soak. */
export const horizons = {
  revisableMs: 60_000,
  retentionMs: 180_000,
  tunables: { paneMs: 60_000, identityMs: 90_000, segmentMs: 30_000, graceMs: 60_000 },
} as const;
