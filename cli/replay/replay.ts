import { tuningOf } from "../../core/protocol/metadata/settings.ts";
import { checkDurations } from "../../core/sql/admission.ts";
import { catchSqlError } from "../../core/sql/compile.ts";
import { withDefaults } from "../../core/sql/defaults.ts";
import { compileOnce, type OncePlan } from "../../core/sql/once.ts";
import { readZone } from "../../core/sql/parse/zone-name.ts";
import { apiOf } from "../api.ts";
import { CommandError, sqlError, UsageError } from "../errors.ts";
import { Input } from "../input/inputs.ts";
import { interruption } from "../interruption.ts";
import { printJson, printStderr } from "../output/terminal.ts";
import { Report } from "../send/report.ts";
import { Sender } from "../send/sender.ts";
import { lookUpStream } from "../send/stream-settings.ts";
import { backtest, listFields } from "./backtest.ts";
import type { Job, ReplayOptions } from "./job.ts";
import { playLive } from "./live.ts";

export async function replay(paths: string[], options: ReplayOptions): Promise<void> {
  const { sql, stream, speed } = options;
  if (stream !== undefined && sql !== undefined) {
    throw new UsageError(
      "--sql runs in a scratch stream, so it does not go with --stream. Leave one out; to follow a stream, use `bridgenet watch`.",
    );
  }
  if (stream === undefined && speed !== undefined) throw new UsageError("--speed needs a --stream to play into.");
  const zone = zoneOf(options);
  const plan = sql === undefined ? undefined : planOf(sql, zone);
  const report = new Report();
  const job: Job = { inputs: paths.map((path) => Input.ofPath(path, interruption)), options, report };

  try {
    if (stream !== undefined) await intoStream(job, stream);
    else if (plan === undefined) await listFields(job);
    else await backtest(job, sql!, plan);
  } finally {
    if (report.readingCount > 0 && !interruption.aborted) printStderr(report.summary());
  }
  if (report.counts.accepted === 0) throw new CommandError("No reading was accepted.");
  if (report.incomplete) throw new CommandError("Some of the input could not be read, and is left out.");
}

function zoneOf({ timezone = "UTC" }: ReplayOptions): string {
  const zone = catchSqlError(timezone, () => readZone(timezone, 0));
  if (!zone.ok) throw new UsageError(`--timezone: ${zone.message}`);
  return zone.value;
}

/** The plan that the server will make, as far as its windows and columns go. */
function planOf(sql: string, timezone: string): OncePlan {
  const checked = checkDurations(sql);
  const whole = checked.ok ? withDefaults(sql, { ...tuningOf({}), timezone, nowMs: Date.now() }) : checked;
  const compiled = whole.ok ? compileOnce(whole.value) : whole;
  if (!compiled.ok) throw sqlError(sql, compiled);
  return compiled.value;
}

async function intoStream(job: Job, stream: string): Promise<void> {
  const { inputs, options, report } = job;
  const api = apiOf(options);
  const { found, parsing, dedupe } = await lookUpStream(api, stream, options);

  if (options.speed !== undefined) await playLive(job, parsing, { api, stream, speed: options.speed, dedupe });
  else {
    if (!found) {
      await api.streams.put(stream, { clock: "manual" });
      printStderr(`Created the stream ${stream} on a manual clock, whose windows close when you seal it.`);
    }
    await new Sender(api, stream, parsing, report).sendInputs(inputs);
    if (found?.settings.clock === "wall" && report.counts.late > 0) {
      printStderr(`${stream} does not take readings that old. Add --speed to shift the recorded times to now.`);
    }
  }
  if (options.json) await printJson([{ ...report.counts, problems: report.problems }]);
}
