import type { DerivedQueryWork } from "../../../core/protocol/messages/operators.ts";
import type { Directory, InstalledQuery } from "../../../core/protocol/metadata/directory.ts";
import { incarnationOf } from "../../../core/protocol/names.ts";

/** One topic of one sender: a stream's raw readings, a query's results or an alert's changes. */
export interface Channel {
  /** The incarnation of the stream, or else of `operator`. */
  incarnation: string;
  topic: string;
  operator?: string | undefined;
}

/**
 * What sends a topic: a stream or an operator. `adHoc` is a query to install on the stream while it is watched, and
 * `birth` is the work to give an operator that does not exist yet.
 */
export type Upstream =
  { directory: Directory; adHoc?: Omit<InstalledQuery, "since"> } | { operator: string; birth?: DerivedQueryWork };

export function channelOf(upstream: Upstream, topic: string): Channel {
  if ("directory" in upstream) return { incarnation: upstream.directory.incarnation, topic, operator: undefined };
  return { incarnation: incarnationOf(upstream.operator), topic, operator: upstream.operator };
}
