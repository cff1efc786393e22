/* The replies about an alert's deliveries that its operator makes, as schemas and as types. */
import { z } from "zod";
import { receiverFormats } from "../metadata/receivers.ts";
import { isoTime, named, nextCursor, Row } from "./common.ts";

const outcome = {
  status: z.int().nullable().describe("Null if there was no answer."),
  error: z.string().nullable(),
};
const receiver = {
  receiver: z.string().describe("The `id` of an entry of `notify`."),
  format: z.enum(receiverFormats),
};

export type Attempt = z.output<typeof Attempt>;
const Attempt = z.object({ id: z.string(), time: isoTime, ok: z.boolean(), ...outcome });

export type DeliveryCounts = z.output<z.ZodObject<typeof counts>>;
const counts = {
  undelivered: z.int().describe("Changes that wait to be sent, counted for each receiver."),
  abandoned: z.int().describe("Those that were given up."),
  lastDelivery: Attempt.nullable().describe("The last attempt."),
};

export type DeliveryStatus = z.output<typeof DeliveryStatus>;
export const DeliveryStatus = z.object({
  ...counts,
  receivers: z.array(z.object({ ...receiver, ...counts })).describe("The same for each entry of `notify`, in order."),
});

const mark = z.literal(true).optional();

/** The keys of a message but `type` and `alert`. */
export const changeKeys = {
  state: z.enum(["firing", "resolved"]),
  group: Row,
  row: z.union([Row, z.null()]),
  since: isoTime,
  time: isoTime,
  late: mark,
  past: mark,
  complete: z.literal(false).optional(),
  repeat: mark,
};

export type AlertHistoryEntry = z.output<typeof AlertHistoryEntry>;
const AlertHistoryEntry = named("AlertHistoryEntry", {
  id: z.string().describe("Its `webhook-id`."),
  recordedAt: isoTime,
  ...changeKeys,
  muted: mark.describe("It was sent to nobody."),
  deliveries: z.array(
    z.object({
      ...receiver,
      state: z.enum(["waiting", "delivered", "abandoned"]),
      attempts: z.int(),
      time: isoTime.nullable().describe("Of the last attempt."),
      ...outcome,
    }),
  ),
});

export type AlertHistory = z.output<typeof AlertHistory>;
export const AlertHistory = named("AlertHistory", { changes: z.array(AlertHistoryEntry), next: nextCursor });

export type AlertTest = z.output<typeof AlertTest>;
export const AlertTest = named("AlertTest", {
  deliveries: z.array(z.object({ ...receiver, ok: z.boolean(), ...outcome })),
});
