/** What a rival pays for a call and its reply: the same encoding as the roles use, less any destination list. */

import { planOf } from "../../../control/queries/plans.ts";
import { decodeReadings } from "../../../core/formats/decode.ts";
import { filterOf } from "../../../core/matching/filter.ts";
import { allRows, narrowItem } from "../../../core/multicast/shares.ts";
import { digest } from "../../../core/protocol/hash.ts";
import { type FilterRegistration, type ReadingsItem, readingsTopic } from "../../../core/protocol/messages/delivery.ts";
import { messageFormat } from "../../../core/protocol/messages/messages.ts";
import { done } from "../../../core/protocol/messages/reply.ts";
import type { FilterPlan } from "../../../core/sql/plan/plan.ts";
import { bytesOf } from "./traffic.ts";
import type { Publication, Subscription } from "./workload.ts";

const callBytes = (method: string, request: object) =>
  bytesOf({ format: messageFormat, method, request }) + bytesOf(done);

/** Returns the bytes of a call with some of the publication's rows, which must ascend. */
export function deliveryBytes({ gateway, readings }: Publication): (rows: readonly number[]) => number {
  const body = new TextEncoder().encode(JSON.stringify(readings));
  const decoded = decodeReadings(body, { nowMs: 0, requestKey: "", dedupe: true });
  if (!decoded.ok) throw new Error(decoded.message);
  const whole: ReadingsItem = {
    type: "readings",
    origin: gateway,
    settled: 0,
    sequence: readings[0]!.serial,
    topic: readingsTopic,
    batch: decoded.parts[0]!.bytes,
    rows: allRows(readings.length),
  };
  const known = new Map<string, number>();
  return (rows) => {
    const key = rows.join();
    if (!known.has(key)) known.set(key, callBytes("deliver", { items: [narrowItem(whole, rows)] }));
    return known.get(key)!;
  };
}

export function changeBytes({ gateway, sql }: Subscription, adding: boolean): number {
  const id = digest(sql);
  const registration: FilterRegistration = {
    gateway,
    revision: [1, 1],
    added: adding ? [[id, filterOf(sql, planOf(sql) as FilterPlan)]] : [],
    removed: adding ? [] : [id],
  };
  return callBytes("register", registration);
}

export const membershipBytes = (gateway: string, group: number) => callBytes("join", { gateway, group });
