/* An alert's changes as text for people. */
import { groupKeyOf } from "../alerts/group.ts";
import type { AlertChange } from "../protocol/metadata/alerts.ts";
import { cut, percentEncode } from "./escape.ts";
import type { Template } from "./template.ts";

/** Makes text from a reading safe for one format. */
export type Escape = (text: string) => string;

/** Some changes that are told in one message. */
export interface Burst {
  /** Each group's newest change, and apart from that its newest `past` one. */
  newest: Map<string, AlertChange>;
  /** Of all the changes. */
  counts: Record<ReturnType<typeof kindOf>, number>;
}

const burstLinesMax = 20;
const listingOrder = ["firing", "fired earlier", "resolved", "still firing"] as const;
const burstLineCharactersMax = 400;

export const emptyBurst = (): Burst => ({
  newest: new Map(),
  counts: { firing: 0, "still firing": 0, "fired earlier": 0, resolved: 0 },
});

export function addToBurst(burst: Burst, change: AlertChange): Burst {
  burst.counts[kindOf(change)]++;
  const key = groupKeyOf(change.group) + (change.past ? "/past" : "");
  // A reminder says less than the firing that it repeats.
  if (!change.repeat || burst.newest.get(key)?.state !== "firing") burst.newest.set(key, change);
  return burst;
}

function kindOf({ state, past, repeat }: AlertChange) {
  return past ? "fired earlier" : repeat ? "still firing" : state;
}

/** What a template sees. Mustache cannot compare, so it gets the state as booleans too. */
export function viewOf(change: AlertChange, summary: string): object {
  const { state, complete } = change;
  return {
    ...change,
    firing: state === "firing",
    resolved: state === "resolved",
    incomplete: complete === false,
    summary,
  };
}

/** One change. It has the usual wording if there is no template, or if that fails or gives nothing. */
export function lineOf(change: AlertChange, escaped: Escape, template?: Template, charactersMax = Infinity): string {
  const output = {
    literal: (text: string) => text,
    value: (value: unknown, encoded: boolean) => (encoded ? encodedTextOf(value) : textOf(value ?? "", escaped)),
  };
  const text =
    template?.render(viewOf(change, usualLine(change, String)), output)?.trim() || usualLine(change, escaped);
  const marks = [
    change.past && "in earlier windows; its state has not changed",
    change.repeat && "reminder",
    change.late && "found late",
    change.complete === false && "readings may be missing",
  ].filter(Boolean);
  const [before, after] = [change.test ? "Test: " : "", marks.length > 0 ? ` (${marks.join("; ")})` : ""];
  return before + cut(text, charactersMax - before.length - after.length) + after;
}

/** A burst as one text of at most `charactersMax`: the counts, and as many groups as fit, the firing ones first. */
export function burstText(
  { newest, counts }: Burst,
  escaped: Escape,
  charactersMax: number,
  template?: Template,
): string {
  const kinds = Object.entries(counts).filter(([, count]) => count > 0);
  const total = kinds.reduce((sum, [, count]) => sum + count, 0);
  const listed = listingOrder.flatMap((kind) => [...newest.values()].filter((change) => kindOf(change) === kind));
  if (total === 1) return lineOf(listed[0]!, escaped, template, charactersMax);
  const rest = (shown: number) => (shown < listed.length ? `\n… and ${grouped(listed.length - shown)} more` : "");
  let text = `${escaped(listed[0]!.alert)}: ${kinds.map(([kind, count]) => `${grouped(count)} ${kind}`).join(", ")}`;
  let shown = 0;
  for (const change of listed.slice(0, burstLinesMax)) {
    const longer = `${text}\n${lineOf(change, escaped, template, burstLineCharactersMax)}`;
    if (longer.length + rest(shown + 1).length > charactersMax) break;
    text = longer;
    shown++;
  }
  return text + rest(shown);
}

const grouped = (count: number) => count.toLocaleString("en");

function usualLine(change: AlertChange, escaped: Escape): string {
  const { alert, group, row, state, since, time } = change;
  const values = Object.fromEntries(Object.entries(row ?? {}).filter(([column]) => !Object.hasOwn(group, column)));
  const [who, what] = [textOf(group, escaped), textOf(values, escaped)];
  const when = state === "firing" ? `since ${since}` : `at ${time}`;
  return `${escaped(alert)} ${kindOf(change)}${who && ` for ${who}`} ${when}${what && `: ${what}`}`;
}

/** A row reads as `site=oslo, mean=-12.5`. */
export function textOf(value: unknown, escaped: Escape): string {
  if (typeof value === "string") return escaped(value);
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return escaped(JSON.stringify(value));
  return Object.entries(value)
    .map(([column, each]) => `${escaped(column)}=${textOf(each, escaped)}`)
    .join(", ");
}

export const encodedTextOf = (value: unknown) => percentEncode(textOf(value ?? "", String));
