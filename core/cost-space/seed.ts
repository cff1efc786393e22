import type { Geography } from "./atlas.ts";

export const cloudflareGeography: Geography = {
  seed: { hosts: [], clients: [] },
  degreeOf: () => 5,
  capacityOf: () => 64,
};
