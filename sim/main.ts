import { parseArgs } from "node:util";
import { parseDuration } from "../core/protocol/time.ts";
import * as alerts from "./experiments/alerts.ts";
import * as bill from "./experiments/bill.ts";
import * as churn from "./experiments/churn.ts";
import * as csc from "./experiments/csc.ts";
import * as days from "./experiments/days.ts";
import * as freePlan from "./experiments/free-plan.ts";
import * as lists from "./experiments/lists.ts";
import * as matching from "./experiments/matching.ts";
import * as medym from "./experiments/medym.ts";
import * as overlay from "./experiments/overlay.ts";
import * as paper from "./experiments/paper.ts";
import * as pat from "./experiments/pat.ts";
import * as placement from "./experiments/placement.ts";
import * as planner from "./experiments/planner.ts";
import * as register from "./experiments/register.ts";
import * as safeguards from "./experiments/safeguards.ts";
import * as scale from "./experiments/scale.ts";
import * as seeds from "./experiments/seeds.ts";
import * as sun from "./experiments/sun.ts";

// Not strict, so that an unknown flag gets the usage line below and not a stack trace.
const { values, positionals } = parseArgs({
  strict: false,
  options: { seed: { type: "string" }, seeds: { type: "string" }, for: { type: "string" } },
});
const { seed, seeds: total, for: duration, ...others } = values;
const first = Number(seed ?? 1);
const count = Number(total ?? (seed === undefined ? 5000 : 1));
const name = positionals[0] ?? "seeds";
const forMs = typeof duration === "string" && name === "seeds" ? parseDuration(duration) : undefined;
const understood =
  Object.keys(others).length === 0 && seed !== true && total !== true && (duration === undefined || Boolean(forMs));

const experiments = new Map<string, () => boolean | Promise<boolean>>([
  ["seeds", () => seeds.run(first, forMs && total === undefined ? Number.POSITIVE_INFINITY : count, forMs)],
  ["series", () => seeds.run(first, Number(total ?? (seed === undefined ? 500 : 1)), undefined, { series: true })],
  ["safeguards", () => safeguards.run(first, Number(total ?? 300), positionals.slice(1))],
  ["register", () => register.run(first, count)],
  ["alerts", () => alerts.run(first, Number(total ?? (seed === undefined ? 500 : 1)))],
  ["pat", pat.run],
  ["csc", csc.run],
  ["scale", scale.run],
  ["sun", sun.run],
  ["matching", matching.run],
  ["lists", lists.run],
  ["medym", medym.run],
  ["placement", placement.run],
  ["planner", planner.run],
  ["overlay", overlay.run],
  ["churn", () => churn.run(first)],
  ["days", days.run],
  ["bill", bill.run],
  ["free-plan", freePlan.run],
  ["paper", () => paper.run(first, positionals.slice(1))],
]);
const experiment = experiments.get(name);
if (!experiment || !understood || !Number.isInteger(first) || !Number.isInteger(count) || count < 1) {
  console.error(`Usage: npm run sim -- [${[...experiments.keys()].join(" | ")}] [--seed FIRST] [--seeds COUNT]`);
  console.error("       npm run sim -- --for DURATION [--seed FIRST]");
  process.exit(2);
}
process.exitCode = (await experiment()) ? 0 : 1;
