import type { Atlas } from "../cost-space/atlas.ts";
import type { Nothing, Reply } from "./messages.ts";
import type { Host } from "./regions.ts";

export interface RegionProtocol {
  /** From an object of the region's own host that has real traffic. It stands for `reportMs` and a margin. */
  report(request: Report): Reply<{ atlas: Atlas }>;
  /** Is no sign of traffic, and so starts no probing. */
  atlas(request: Nothing): Reply<{ atlas: Atlas }>;
}

/** How often a busy object reports. */
export const reportMs = 30_000;

export interface Report {
  /** The object's name. */
  from: string;
  /** As a share of one cell's capacity. */
  load: number;
  /** The other hosts that it sends to, or takes calls from, for its tree. */
  links: Host[];
}
