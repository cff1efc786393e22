import { notFound } from "../../../cluster/errors.ts";
import { GroupPages, type PageStorage } from "../../../core/alerts/group-pages.ts";
import { newHorizon } from "../../../core/alerts/horizon.ts";
import { holdsValues, needsPresence, traceLineage } from "../../../core/alerts/lineage.ts";
import { ResultJudge } from "../../../core/alerts/result-judge.ts";
import type { TimeSpan } from "../../../core/archive/spans.ts";
import { mergePresence, type Presence, untold } from "../../../core/folds/presence.ts";
import { resultPlanOf } from "../../../core/folds/query-set.ts";
import { charactersIn, headingOf } from "../../../core/protocol/data/result.ts";
import { windowRowsOf } from "../../../core/protocol/data/window-rows.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import type { OutputStatus, WindowRows } from "../../../core/protocol/messages/operators.ts";
import type { ResultRule } from "../../../core/protocol/metadata/alerts.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import type { Tuple } from "../../../core/sql/plan/derived/plan.ts";
import { shapeOf } from "../../../core/sql/plan/derived/shape.ts";
import { lastEndingBy, spanOfWindows, startOfWindow, type Windowing } from "../../../core/windows/bounds.ts";
import { fanOut } from "../../../runtime/calls.ts";
import type { Caller } from "../../../runtime/port.ts";
import { describeArchive } from "../../archive/missing.ts";
import { QueryStates } from "../../archive/sql/query-states.ts";
import { requireStream } from "../../streams/streams.ts";
import { readDefinitions } from "../lineage.ts";
import { keptResults, pastOf, scannedPresence, scannedResults } from "./stored-windows.ts";
import type { Transcript } from "./transcript.ts";

/** Judging a row costs many times what reading it does. */
const stepsPerCharacter = 20;

/** Runs a rule's judge over the last revisions of its query's closed windows. */
export async function replayResults(
  caller: Caller,
  rule: ResultRule,
  range: TimeSpan,
  transcript: Transcript,
): Promise<void> {
  const definitions = await readDefinitions(caller, rule.query.name);
  const entry = definitions.get(rule.query.name);
  if (!entry) throw notFound("query", rule.query.name);
  const lineage = traceLineage(rule, definitions);
  const { window } = shapeOf(resultPlanOf(entry));
  const ofStreams = [...definitions.values()].filter(({ stream }) => stream !== null);
  const origins = await fanOut(ofStreams, async (origin) => ({
    origin,
    directory: await requireStream(caller, origin.stream!.name),
  }));
  const { blanks, through } = await new QueryStates(caller, [...definitions.values()]).of([entry]);
  const own = entry.stream && origins[0]!.directory;
  const past = Math.min(range.to, own ? await pastOf(caller, own, window) : through);
  const span = spanOfWindows(window, { from: range.from, to: lastEndingBy(window, past) + 1 });

  const blank = blanks.get(entry.name)!.map((row) => [row]);
  const results = own
    ? scannedResults(caller, own, entry.sql, span, transcript)
    : keptResults(caller, entry, span, transcript);
  const presence = (needsPresence(lineage) ? origins : []).map(({ origin, directory }) =>
    scannedPresence(caller, directory, origin, window, span, transcript),
  );
  // A history may outlast the readings, which then cannot show that its rows were made of more than held values.
  const archives = await fanOut(!own && holdsValues(lineage) ? origins : [], ({ directory }) =>
    describeArchive({ caller, directory, credential: undefined }),
  );
  const judge = new ResultJudge(
    rule,
    lineage,
    newHorizon({ version: 1, window }, earliestMs),
    new GroupPages(inMemory()),
  );
  const take = (batch: WindowRows[], end: number) => {
    for (const change of judge.take(batch, backtestStatus(window, blank, end), 0)) transcript.add(change);
  };

  let [batch, characters] = [[] as WindowRows[], 0];
  for await (const rows of withPresence(results, presence, window, blank)) {
    if (archives.some(({ missing }) => missing.touches({ from: rows.start, to: rows.end })))
      rows.presence = mergePresence(rows.presence ?? [], [untold]);
    // Nothing will revise these windows, so the judge must not wait for that.
    batch.push({ ...rows, version: 1, complete: true });
    transcript.complete &&= rows.complete;
    transcript.meter.spend(charactersIn([rows]) * stepsPerCharacter);
    characters += charactersIn([rows]);
    if (characters < sizes.messageBytes) continue;
    take(batch, rows.end);
    [batch, characters] = [[], 0];
  }
  take(batch, span.to);
  transcript.through = span.to;
  if (judge.horizon.unseen.length > 0)
    transcript.warnings.add("Some results lacked groups or readings, so what they lacked is not judged.");
}

/** Joins results with the presence in their windows. A window that has only the latter is an empty one. */
async function* withPresence(
  results: AsyncGenerator<string>,
  sources: AsyncGenerator<{ end: number; presence: Presence }>[],
  window: Windowing,
  blank: Tuple[],
): AsyncGenerator<WindowRows> {
  const nextRows = async () => {
    const { value: json } = await results.next();
    return json ? windowRowsOf({ ...headingOf(json), madeAt: 0, json }) : undefined;
  };
  let rows = await nextRows();
  const heads = await fanOut(sources, async (source) => (await source.next()).value);
  for (;;) {
    const end = Math.min(...[rows, ...heads].map((head) => head?.end ?? never));
    if (end === never) return;
    let presence: Presence = [];
    for (const [index, head] of heads.entries()) {
      if (head?.end !== end) continue;
      presence = mergePresence(presence, head.presence);
      heads[index] = (await sources[index]!.next()).value;
    }
    const start = startOfWindow(window, end);
    const empty = { start, end, version: 1, revision: 1, empty: true, complete: true, flags: [] };
    yield { ...(rows?.end === end ? rows : { ...empty, json: JSON.stringify(blank) }), presence };
    if (rows?.end === end) rows = await nextRows();
  }
}

/** As on a manual clock, where nothing comes late. */
function backtestStatus(window: Windowing, blank: Tuple[], through: number): OutputStatus {
  const progress = { since: earliestMs, through, final: through, missed: null };
  return { era: 0, version: 1, backtests: ["preview"], window, blank, retentionMs: 0, keepMs: 0, ...progress };
}

function inMemory(): PageStorage {
  const values = new Map<string, unknown>();
  return {
    get: <Value>(key: string) => values.get(key) as Value | undefined,
    put(key, value) {
      values.set(key, value);
      return 0;
    },
  };
}
