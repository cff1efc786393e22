/* The real Worker, with faults of Cloudflare's that workerd does not have. `/faults` sets them, and says which struck. */
import { RoleObject } from "../../../runtime/cloudflare/role-object.ts";
import { SqlStore } from "../../../runtime/cloudflare/sql-store.ts";
import worker from "../../../workers/index.ts";

export * from "../../../workers/index.ts";

let faults = {};
const counts = { held: 0, droppedAlarms: 0, watchdogCalls: 0, watchdogRows: 0 };
const { receive, alarm } = RoleObject.prototype;
const { put } = SqlStore.prototype;

function spend(quota) {
  if (faults.quota === quota) throw new Error(`Exceeded allowed ${quota} in Durable Objects free tier.`);
}

SqlStore.prototype.put = function (key, value) {
  spend("rows written");
  if (key === "probed") counts.watchdogRows++;
  put.call(this, key, value);
};

RoleObject.prototype.receive = async function (envelope, name) {
  spend("volume of requests");
  if (name.includes("watchdog")) counts.watchdogCalls++;
  if (faults.hold === envelope.method) counts.held++;
  while (faults.hold === envelope.method) await scheduler.wait(10);
  return receive.call(this, envelope, name);
};

/** Drops the alarm, as Cloudflare does after its last failed retry. The object forgets the alarm too. */
RoleObject.prototype.alarm = async function () {
  if (!faults.dropAlarmsOf || !RoleObject.nameOf(this).includes(faults.dropAlarmsOf)) return alarm.call(this);
  await this.ctx.storage.deleteAlarm();
  await this.ctx.storage.sync();
  counts.droppedAlarms++;
  this.ctx.abort("Its alarm was dropped.");
};

export default {
  ...worker,
  async fetch(request, ...rest) {
    if (new URL(request.url).pathname !== "/faults") return worker.fetch(request, ...rest);
    if (request.method === "PUT") faults = await request.json();
    return Response.json(counts);
  },
};
