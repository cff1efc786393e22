import { attributesAt, narrowed } from "../../../core/attributes/history.ts";
import { append, getOrCreate } from "../../../core/lists.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import type { FoundAttributes } from "../../../core/protocol/messages/attributes.ts";
import type { AnswerOf, ReplyOf, RequestOf } from "../../../core/protocol/messages/messages.ts";
import { done } from "../../../core/protocol/messages/reply.ts";
import type { Port } from "../../../runtime/port.ts";
import { bytesOfRow, jsonOf, type Pages, placeOf, type StoredRow } from "./pages.ts";

/** Other events are let in after this many pages. */
const pagesPerTurn = 16;
/** Once parsed, histories take many times the memory of their text. */
const answerCharactersMax = sizes.messageBytes / 4;
const noHistory = "[]";

const replaced = {
  ok: false,
  code: "cut_off",
  message: "The stream's attributes changed while they were being read.",
} as const;

/** Reads any version of the attributes that is still kept. */
export class AttributeReads {
  readonly #port: Port;
  readonly #pages: Pages;

  constructor(port: Port, pages: Pages) {
    this.#port = port;
    this.#pages = pages;
  }

  async find({
    version,
    keys,
    sources,
  }: RequestOf<"rendezvous", "findAttributes">): Promise<ReplyOf<"rendezvous", "findAttributes">> {
    const index = this.#pages.index(version);
    if (!index) return replaced;
    const wanted = new Set(keys);
    const historyIn = (row: StoredRow) => JSON.stringify(narrowed(JSON.parse(jsonOf(row)), wanted));
    if (index.length <= 1) {
      const rows = index.flatMap(([, id]) => this.#pages.read(id)!);
      return { ...done, ...answerOf(rows.map(historyIn)), all: rows.map(([source]) => source) };
    }

    const positionsByPlace = new Map<number, number[]>();
    for (const [position, source] of sources.entries()) append(positionsByPlace, placeOf(index, source), position);
    const found = new FirstHistories(sources.length);
    let pagesRead = 0;
    for (const [place, positions] of positionsByPlace) {
      if (positions[0]! >= found.count) break;
      if (++pagesRead % pagesPerTurn === 0) await this.#port.sleep(0);
      const rows = this.#pages.find(
        index[place]![1],
        positions.map((position) => sources[position]!),
      );
      if (!rows) return replaced;
      for (const [at, row] of rows.entries())
        if (row && positions[at]! < found.count) found.set(positions[at]!, historyIn(row));
    }
    return { ...done, ...answerOf(found.histories) };
  }

  list({
    version,
    at,
    from,
    limit,
  }: RequestOf<"rendezvous", "listAttributes">): ReplyOf<"rendezvous", "listAttributes"> {
    const index = this.#pages.index(version);
    if (!index) return replaced;
    const rows: AnswerOf<"rendezvous", "listAttributes">["rows"] = [];
    let [bytes, through] = [0, from];
    for (const [, id] of index.slice(placeOf(index, from))) {
      for (const row of this.#pages.read(id)!) {
        if (row[0] < from) continue;
        if (rows.length === limit || bytes >= sizes.messageBytes) return { ...done, rows, through };
        [bytes, through] = [bytes + bytesOfRow(row), row[0]];
        const values = attributesAt(JSON.parse(jsonOf(row)), at);
        if (values.size > 0) rows.push([row[0], Array.from(values, ([key, { value }]) => [key, value])]);
      }
    }
    return { ...done, rows, through: null };
  }
}

/** Takes histories in any order, and gives up the last positions whenever they would not fit in an answer. */
class FirstHistories {
  readonly histories: string[];
  /** For each distinct history, how many positions have it. */
  readonly #uses = new Map<string, number>();
  #characters = 0;

  constructor(count: number) {
    this.histories = new Array<string>(count).fill(noHistory);
  }

  get count(): number {
    return this.histories.length;
  }

  set(position: number, history: string): void {
    this.histories[position] = history;
    this.#use(history, 1);
    while (this.#characters > answerCharactersMax) {
      const last = this.histories.pop()!;
      if (this.#uses.has(last)) this.#use(last, -1);
    }
  }

  #use(history: string, change: 1 | -1): void {
    if (history === noHistory) return;
    const before = this.#uses.get(history) ?? 0;
    if (before === 0 || before + change === 0) this.#characters += change * history.length;
    if (before + change === 0) this.#uses.delete(history);
    else this.#uses.set(history, before + change);
  }
}

function answerOf(histories: string[]): FoundAttributes {
  const indexes = new Map<string, number>();
  const picks = histories.map((history) => getOrCreate(indexes, history, () => indexes.size));
  return { histories: [...indexes.keys()], picks };
}
