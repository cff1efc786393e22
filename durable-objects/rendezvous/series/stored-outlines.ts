import { hullOf, overlapsAny, type Spans, type TimeSpan } from "../../../core/archive/spans.ts";
import type { PaneSet } from "../../../core/folds/query-set.ts";
import { Outline } from "../../../core/series/outline.ts";
import { numberEnding, sortable, under } from "../../../runtime/storage/keys.ts";
import type { PaneStore } from "../panes/pane-store.ts";
import { prefixOf } from "../panes/panes.ts";

/** Past this many, the earliest are joined even if a waiting window would be better served by them apart. */
const outlinesMax = 32;

/** `outline` is set if it has yet to be stored. */
interface Entry {
  span: TimeSpan;
  outline?: Outline;
}

/**
 * The outlines of spans whose panes a set does not have. With the panes that it does have in its span, each outline
 * knows the ends of every series there, so spans may overlap. An idle set has one: all the time before its panes.
 */
export class StoredOutlines {
  readonly #set: PaneSet;
  readonly #store: PaneStore;
  /** They count among the set's panes, and are erased with them. */
  readonly #prefix: string;
  #spans: TimeSpan[];

  constructor(set: PaneSet, store: PaneStore) {
    this.#set = set;
    this.#store = store;
    this.#prefix = `${prefixOf(set.id)}outline/`;
    this.#spans = store.records.keys(under(this.#prefix)).map((key) => ({
      from: numberEnding(key.slice(0, key.lastIndexOf("/"))),
      to: numberEnding(key),
    }));
  }

  /** In order of their starts. */
  get spans(): readonly TimeSpan[] {
    return this.#spans;
  }

  get(span: TimeSpan): Outline {
    return Outline.decode(this.#set.plan, this.#store.records.get<string>(this.#keyOf(span))!);
  }

  /** Stores these, and joins the outlines that touch, except where they overlap what is `needed`. */
  add(added: Required<Entry>[], needed: Spans): void {
    const isReplaced = (span: TimeSpan) => added.some((entry) => this.#keyOf(entry.span) === this.#keyOf(span));
    const all: Entry[] = [...this.#spans.filter((span) => !isReplaced(span)).map((span) => ({ span })), ...added];
    all.sort((left, right) => left.span.from - right.span.from);
    const isNeeded = ({ span }: Entry) => overlapsAny(needed, span);
    const kept = this.#joined(all.filter(isNeeded), all.filter(isNeeded).length - outlinesMax);
    this.#replace([...kept, ...this.#joined(all.filter((entry) => !isNeeded(entry)))]);
  }

  delete(test: (span: TimeSpan) => boolean): void {
    this.#replace(this.#spans.filter((span) => !test(span)).map((span) => ({ span })));
  }

  /** `entries` are in order of their starts. */
  #joined(entries: Entry[], joinsMax = Number.POSITIVE_INFINITY): Entry[] {
    const joined: Entry[] = [];
    for (const [index, entry] of entries.entries()) {
      const last = joined.at(-1);
      if (!last || last.span.to < entry.span.from || index - joined.length >= joinsMax) {
        joined.push(entry);
        continue;
      }
      const span = hullOf([last.span, entry.span])!;
      const outline = new Outline(this.#set.plan);
      for (const part of [last, entry]) outline.add(part.outline ?? this.get(part.span), span.to);
      joined[joined.length - 1] = { span, outline };
    }
    return joined;
  }

  #replace(entries: Entry[]): void {
    const prefix = prefixOf(this.#set.id);
    const keys = new Set(entries.map(({ span }) => this.#keyOf(span)));
    for (const key of this.#spans.map((span) => this.#keyOf(span)))
      if (!keys.has(key)) this.#store.delete(prefix, { from: key, to: `${key}!` });
    for (const { span, outline } of entries) if (outline) this.#store.put(prefix, this.#keyOf(span), outline.encode());
    this.#spans = entries.map(({ span }) => span).sort((left, right) => left.from - right.from);
  }

  #keyOf({ from, to }: TimeSpan): string {
    return `${this.#prefix}${sortable(from)}/${sortable(to)}`;
  }
}
