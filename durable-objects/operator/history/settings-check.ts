import { readDirectory } from "../../../cluster/directory/client.ts";
import { succeeds } from "../../../cluster/errors.ts";
import { streamSettingsOf } from "../../../cluster/operators/work.ts";
import type { StreamQueryWork, Work } from "../../../core/protocol/messages/operators.ts";
import { incarnationOf } from "../../../core/protocol/names.ts";
import { foreverMs, never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import { Pump } from "../../../runtime/pump.ts";
import type { History } from "./history.ts";

interface Checked {
  readonly port: Port;
  readonly work: Work;
  setWork(work: Work): void;
}

/** Reads the stream's settings once, for work that an earlier release configured. See `retentionOf`. */
export function settingsCheck(operator: Checked, history: History): Pump {
  const { port } = operator;
  const isUnchecked = (work: Work) => work.kind === "keep" && work.replication === undefined;
  const check = async () => {
    const work = operator.work as StreamQueryWork;
    const directory = await readDirectory(port, work.stream);
    if (operator.work !== work) return;
    const query = directory?.queries.find(({ id }) => id === incarnationOf(port.name));
    if (query && work.waitMs === undefined) history.forgetLosses(query.createdAt + work.retentionMs);
    const orphaned = {
      replication: "near",
      ...(work.waitMs === undefined && { waitMs: 0, retentionMs: foreverMs }),
    } as const;
    operator.setWork({ ...work, ...(directory ? streamSettingsOf(directory) : orphaned) });
  };
  return new Pump(port, { dueAt: () => (isUnchecked(operator.work) ? 0 : never), send: () => succeeds(check) });
}
