import { decodeUtf8 } from "../../batch/utf8.ts";
import { limits } from "../../protocol/limits.ts";
import { lineEnd } from "../ascii.ts";
import { type FieldRoles, UNRANKED } from "../assemble/fields.ts";
import { quote, unreadable } from "../faults.ts";
import type { DecodeOptions, Refusal } from "../types.ts";
import { CsvScanner } from "./scanner.ts";

/** In order of preference. Commas come late because they also occur in numbers and prose. */
const delimiters = ["\t", ";", ",", "|"];
const sampleRowsMax = 50;
const sampleBytesMax = 2 * limits.readingBytesMax;

/** How a body is laid out. `start` is the place of its header or, with the `columns` setting, of its first row. */
export interface Table {
  delimiter: string;
  start: number;
}

interface SampleRow {
  start: number;
  line: number;
  texts: string[];
}

/** Finds the delimiter and the header, past any title above it. */
export function findTable(bytes: Uint8Array, options: DecodeOptions, roles: FieldRoles): Table | Refusal {
  const head = bytes.subarray(0, sampleBytesMax);
  // Excel's way to name the delimiter.
  const declared = /^sep=([^\w"\r\n])[\r\n]/i.exec(decodeUtf8(head, 0, Math.min(head.length, 6)));
  const start = declared ? declared[0].length : 0;
  const given = options.delimiter ?? declared?.[1];
  if (options.columns?.length) {
    return { delimiter: given ?? fitColumns(head, start, delimitersIn(head), options.columns.length), start };
  }
  for (const delimiter of given ? [given] : delimitersIn(head.subarray(0, lineEnd(head, 0)))) {
    const rows = sample(new CsvScanner(head, delimiter, start), 2);
    if (isPlainStart(rows, roles)) return { delimiter, start: rows[0]!.start };
  }

  const candidates = given ? [given] : delimitersIn(head);
  let best: { delimiter: string; rows: SampleRow[]; header: SampleRow; score: number } | undefined;
  for (const delimiter of candidates.length > 0 ? candidates : [","]) {
    const rows = sample(new CsvScanner(head, delimiter, start), sampleRowsMax);
    const header = options.table ? chooseTableHeader(rows, roles) : chooseHeader(rows, roles);
    if (header === undefined) continue;
    const splitRows = rows.filter(({ texts }) => texts.length > 1).length;
    const score = splitRows + (header.texts.length > 1 && namesRole(header.texts, roles) ? sampleRowsMax : 0);
    if (best === undefined || score > best.score) best = { delimiter, rows, header, score };
  }
  if (best === undefined) return unreadable("bad_header", "The CSV has no header that can be read. Check its quotes.");
  const { delimiter, rows, header } = best;
  return refuseHeader(header, rows, options, roles) ?? { delimiter, start: header.start };
}

/** A number or a date, rather than a name. */
export function isData(text: string): boolean {
  return /^(?:[-+]?[.,]?\d[\d.,:/ +\-TZe]*|nan)$/i.test(text);
}

/** Makes a header's column names non-empty and unique. */
export function columnNames(texts: readonly string[], roles: FieldRoles): string[] {
  const names = texts.map((text, column) => text.trim() || `column_${column + 1}`);
  // NumPy and others write the header as a comment.
  if (namesRole([uncommented(names[0]!)], roles)) names[0] = uncommented(names[0]!);
  const taken = new Set(names);
  const counts = new Map<string, number>();
  return names.map((name) => {
    let count = (counts.get(name) ?? 0) + 1;
    while (count > 1 && taken.has(`${name}_${count}`)) count++;
    counts.set(name, count);
    return count > 1 ? `${name}_${count}` : name;
  });
}

export function namesTime(texts: readonly string[], roles: FieldRoles): boolean {
  return texts.some((text) => roles.givesTime(uncommented(text)));
}

function namesRole(texts: readonly string[], roles: FieldRoles): boolean {
  return namesTime(texts, roles) || texts.some((text) => roles.sourceRank(uncommented(text)) !== UNRANKED);
}

function uncommented(text: string): string {
  return text.startsWith("#") ? text.slice(1).trimStart() : text;
}

/** The delimiters that occur in the first lines. */
function delimitersIn(bytes: Uint8Array): string[] {
  let end = 0;
  for (let line = 0; line < 2 * sampleRowsMax && end < bytes.length; line++) end = lineEnd(bytes, end) + 1;
  const lines = bytes.subarray(0, end);
  return delimiters.filter((delimiter) => lines.includes(delimiter.charCodeAt(0)));
}

function sample(scanner: CsvScanner, count: number): SampleRow[] {
  const rows: SampleRow[] = [];
  for (let tried = 0; tried < count && scanner.next(); tried++) {
    if (!scanner.hasBadQuote) rows.push({ start: scanner.start, line: scanner.line, texts: scanner.texts() });
  }
  return rows;
}

/** The usual case, which needs no larger sample: a header that names the time, with data right under it. */
function isPlainStart([first, second]: SampleRow[], roles: FieldRoles): boolean {
  if (first === undefined || second === undefined || first.texts.length < 2) return false;
  const fits = second.texts.length <= first.texts.length && second.texts.some(isData);
  return fits && namesTime(first.texts, roles) && !first.texts.some(isData) && !namesTime(second.texts, roles);
}

/** Tells the header from titles and notes, which are narrower than the table or above the row that names the time. */
function chooseHeader(sampled: SampleRow[], roles: FieldRoles): SampleRow | undefined {
  const rows = sampled.filter(({ texts }) => !/^#./.test(texts[0] ?? "") || namesRole(texts, roles));
  const width = usualWidth(rows);
  const isWide = ({ texts }: SampleRow) => texts.length >= width;
  const firstData = rows.findIndex((row) => isWide(row) && row.texts.some(isData));
  const above = firstData < 0 ? rows.slice(0, 1) : rows.slice(0, firstData);
  const isNames = ({ texts }: SampleRow) => texts.length > 1 && !texts.some(isData);
  return (
    above.findLast((row) => isNames(row) && namesTime(row.texts, roles)) ??
    // If no row has numbers, a first row that names the source is the header, however narrow.
    above.find((row) => firstData < 0 && isNames(row) && namesRole(row.texts, roles)) ??
    // Notes such as "Exported,2024-01-31" can be as wide as the table, and look like its data.
    rows.find((row) => firstData === 0 && isWide(row) && isNames(row) && namesTime(row.texts, roles)) ??
    rows.find((row) => isWide(row) && row !== rows[firstData] && (firstData < 0 || above.includes(row))) ??
    above.findLast(isNames) ??
    rows.find(isWide) ??
    sampled[0]
  );
}

/** A table may have no numbers to tell its rows from a title, but its header must name the source. */
function chooseTableHeader(rows: SampleRow[], roles: FieldRoles): SampleRow | undefined {
  const [chosen, width] = [chooseHeader(rows, roles), usualWidth(rows)];
  if (chosen && namesRole(chosen.texts, roles)) return chosen;
  return rows.find(({ texts }) => texts.length >= width && namesRole(texts, roles) && !texts.some(isData)) ?? chosen;
}

/** The most common width among rows of several cells, or the greater of two that tie. 1 if such rows are rare. */
function usualWidth(rows: SampleRow[]): number {
  const counts = new Map<number, number>();
  for (const { texts } of rows) if (texts.length > 1) counts.set(texts.length, (counts.get(texts.length) ?? 0) + 1);
  const [width, count] = [...counts].sort((left, right) => right[1] - left[1] || right[0] - left[0])[0] ?? [1, 0];
  const loneNumbers = rows.filter(({ texts }) => texts.length === 1 && isData(texts[0]!)).length;
  return count > loneNumbers ? width : 1;
}

function refuseHeader(
  header: SampleRow,
  rows: SampleRow[],
  options: DecodeOptions,
  roles: FieldRoles,
): Refusal | undefined {
  const { texts, line } = header;
  if (texts.length > limits.csvColumnsMax)
    return unreadable("bad_header", `The header has more than ${limits.csvColumnsMax} columns.`);
  if (texts.length === 1) {
    // Any text at all could pass for CSV of one column, so there must be some other sign of it.
    const below = rows[rows.indexOf(header) + 1]?.texts[0];
    const labelled = options.delimiter !== undefined || /csv/i.test(options.contentType ?? "");
    const spaced = texts[0]!.includes(" ") && /\S +\S/.test(below ?? "");
    if (spaced || !(labelled || (below !== undefined && isData(below)))) {
      return unreadable(
        "unknown_format",
        `The body is not JSON, NDJSON or CSV: line ${line} is ${quote(texts[0]!)}. If it is CSV with another delimiter, set delimiter; if it has one column, send it as text/csv.`,
      );
    }
  }
  const data = texts.find(isData);
  if (data === undefined) return undefined;
  if (namesTime(texts, roles)) {
    if (rows.length > 1) return undefined;
    return unreadable(
      "bad_header",
      `The CSV is one line, with names and also the value ${quote(data)}. If curl -d took out its line breaks, use --data-binary.`,
    );
  }
  return unreadable(
    "no_header",
    `Line ${line} should be the CSV's header, but holds the value ${quote(data)}. Add a header, or name the columns with the columns setting.`,
  );
}

/** For CSV with no header: picks the delimiter that most often gives the number of named columns. */
function fitColumns(head: Uint8Array, start: number, candidates: string[], width: number): string {
  let best = { delimiter: candidates[0] ?? ",", score: 0 };
  for (const delimiter of candidates.length > 0 ? candidates : [" "]) {
    const scanner = new CsvScanner(head, delimiter, start);
    let score = 0;
    for (let row = 0; row < sampleRowsMax && scanner.next(); row++) if (scanner.width === width) score++;
    if (score > best.score) best = { delimiter, score };
  }
  return best.delimiter;
}
