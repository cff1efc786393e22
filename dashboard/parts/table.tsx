import type { ComponentChildren } from "preact";
import type { Json, Row } from "../../client/index.ts";
import { getColumn } from "../../core/sql/plan/plan.ts";
import { formatClock, formatNumber, formatValue } from "../format.ts";

export interface Column<Item> {
  title: string;
  /** `number` aligns to the right, `prose` wraps, and `extra` is left out on a phone. */
  class?: string;
  cell(item: Item): ComponentChildren;
}

interface Props<Item> {
  label: string;
  columns: Column<Item>[];
  items: readonly Item[];
  /** Needed where a row holds state or focus. */
  keyOf?(item: Item): string;
  /** A remark below the row, across all columns. */
  noteOf?(item: Item): ComponentChildren;
}

export function Table<Item>({ label, columns, items, keyOf, noteOf }: Props<Item>) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must be reachable by keyboard
    <section class="table" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} scope="col" class={column.class}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        {items.map((item, index) => {
          const note = noteOf?.(item);
          return (
            <tbody key={keyOf?.(item) ?? index}>
              <tr>
                {columns.map((column) => (
                  <td key={column.title} class={column.class}>
                    {column.cell(item)}
                  </td>
                ))}
              </tr>
              {note && (
                <tr>
                  <td colSpan={columns.length} class="remark">
                    {note}
                  </td>
                </tr>
              )}
            </tbody>
          );
        })}
      </table>
    </section>
  );
}

interface RowProps {
  label: string;
  names: readonly string[];
  /** The columns that name a group. Numbers in the others are rounded. */
  keys: readonly string[];
  rows: readonly Row[];
}

/** Rows of a result. Their names are users' text, so only own keys are read. */
export function RowTable({ label, names, keys, rows }: RowProps) {
  return <Table label={label} items={rows} columns={names.map((name) => columnOf(name, rows, !keys.includes(name)))} />;
}

const readingColumnsMax = 40;

/** Newest first, with a column for each field that any of them has. */
export function ReadingTable({ readings }: { readings: readonly Row[] }) {
  const names = new Set(["source", ...readings.flatMap((reading) => Object.keys(reading))]);
  names.delete("time");
  const shown = [...names].slice(0, readingColumnsMax);
  const time: Column<Row> = {
    title: "time",
    class: "muted",
    cell: (row) => <span title={String(row.time)}>{formatClock(String(row.time))}</span>,
  };
  return (
    <>
      <Table
        label="Readings"
        items={readings.toReversed()}
        columns={[time, ...shown.map((name) => columnOf(name, readings))]}
      />
      {names.size > shown.length && (
        <p class="foot">
          The first {shown.length} of {names.size} fields.
        </p>
      )}
    </>
  );
}

function columnOf(name: string, rows: readonly Row[], isRounded = false): Column<Row> {
  const isNumber = rows.some((row) => typeof getColumn(row, name) === "number");
  return {
    title: name,
    class: isNumber ? "number" : undefined,
    cell: (row) => <Value value={getColumn(row, name)} isRounded={isRounded} />,
  };
}

/** Cut short to fit, and whole in its tooltip. */
export function Value({ value, isRounded }: { value: Json; isRounded?: boolean }) {
  if (value === null)
    return (
      <span class="muted" title="NULL">
        –
      </span>
    );
  const text = formatValue(value);
  return (
    <bdi class="value" title={text}>
      {isRounded && typeof value === "number" ? formatNumber(value) : text}
    </bdi>
  );
}
