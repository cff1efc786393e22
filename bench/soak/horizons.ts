/** Short, so that panes and history are being freed for most of a soak. By default they are kept for an hour and a week. */
export const horizons = { revisableMs: 60_000, retentionMs: 180_000 } as const;
