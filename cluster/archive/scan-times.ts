import { isEmpty } from "../../core/archive/order.ts";
import { coarsened, type Spans, type TimeSpan, union } from "../../core/archive/spans.ts";
import type { Slices } from "./slices.ts";
import { runTasks } from "./tasks.ts";

const spansMax = 64;

/**
 * Finds when some sources have readings, a slice at a time and newest first. Each yield holds the times of all their
 * readings in the span, and more narrowly than the last, since it counts all that is unread.
 */
export async function* scanTimes(slices: Slices, whole: TimeSpan, sources: string[]): AsyncGenerator<Spans> {
  const { caller } = slices.context;
  let found: Spans = [];
  for (let unread = whole; !isEmpty(unread); ) {
    const plan = await slices.first({ span: unread, sources }, "desc");
    await runTasks(slices.context, plan, {
      order: "desc",
      bounds: () => ({ span: plan.span, sources }),
      call: (scanner, task, deadlineMs) => caller.call("scanner", scanner, "times", task, deadlineMs),
      merge({ span }) {
        if (span) found = coarsened(union(found, [span]), spansMax);
      },
    });
    unread = { from: unread.from, to: plan.span.from };
    yield union(found, [unread]);
  }
}
