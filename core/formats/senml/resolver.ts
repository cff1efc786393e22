import { NUMBER, TEXT } from "../../batch/layout.ts";
import type { Cell } from "../../batch/row.ts";
import { limits } from "../../protocol/limits.ts";
import { nameTooLong, quote } from "../faults.ts";
import type { Fault } from "../types.ts";
import { type RawRecord, valueLabels } from "./records.ts";

const versionMax = 10;

/** A record with the base fields applied, as in section 4.6 of RFC 8428, but without its base name. */
export interface Resolved {
  name: string;
  unit: string;
  /** Since 1970, or from now if below 2^28. */
  seconds: number;
  value: Cell | undefined;
  sum: Cell | undefined;
}

/** Why the RFC forbids using any record of the pack that holds this one. */
export function packFault(record: RawRecord): Fault | undefined {
  const version = record.get("bver");
  if (version?.type === NUMBER && version.number > versionMax) {
    return badSenml(`The pack is SenML version ${version.number}. Send version ${versionMax}, that of RFC 8428.`);
  }
  const required = [...record.keys()].find((label) => label.endsWith("_"));
  if (required === undefined) return undefined;
  return badSenml(`The SenML label ${quote(required)} is unknown, and its _ forbids ignoring it. Leave it out.`);
}

/** Resolves the records of one pack, in order: a base field holds from its record on, until it is given again. */
export class Resolver {
  baseName = "";
  #baseUnit = "";
  /** NaN if a base was not a number, so that every record that builds on it is rejected. */
  readonly #bases = { bt: 0, bv: 0, bs: 0 };

  /** Undefined for a record that only sets base fields. */
  resolve(record: RawRecord): Resolved | Fault | undefined {
    const bases = this.#bases;
    this.baseName = textOf(record.get("bn")) ?? this.baseName;
    this.#baseUnit = textOf(record.get("bu")) ?? this.#baseUnit;
    for (const label of ["bt", "bv", "bs"] as const) if (record.has(label)) bases[label] = numberOf(record.get(label));
    const values: Cell[] = [];
    for (const [label, cell] of record) {
      if (cell === null) return badSenml(`The SenML label ${label} holds an object or an array. Send a plain value.`);
      if (valueLabels.includes(label)) values.push(cell);
    }

    const [value, another] = values;
    const sum = record.get("s") ?? undefined;
    if (another || (!value && !sum)) {
      if (!another && [...record.keys()].some(isBase) && !record.has("n")) return undefined;
      return badSenml("A SenML record needs one of v, vs, vb and vd, or a sum in s.");
    }
    const name = textOf(record.get("n")) ?? "";
    const unit = textOf(record.get("u")) ?? this.#baseUnit;
    if ((name || unit).length > limits.nameBytesMax) return nameTooLong(name || unit);
    const seconds = bases.bt + (record.has("t") ? numberOf(record.get("t")) : 0);
    if (!Number.isFinite(seconds)) return { code: "bad_time", message: "SenML's bt and t must be numbers of seconds." };
    if (!addBase(value, bases.bv) || !addBase(sum, bases.bs)) return badSenml("SenML's bv and bs must be numbers.");
    return { name, unit, seconds, value, sum };
  }
}

function isBase(label: string): boolean {
  return label.startsWith("b");
}

function textOf(cell: Cell | null | undefined): string | undefined {
  return cell ? `${cell.text}` : undefined;
}

/** Some senders quote their numbers, and a time in nanoseconds is too long to have been read as one. */
function numberOf(cell: Cell | null | undefined): number {
  if (cell?.type === NUMBER) return cell.number;
  return cell?.type === TEXT && /^-?\d+(\.\d+)?$/.test(`${cell.text}`) ? Number(`${cell.text}`) : Number.NaN;
}

function addBase(cell: Cell | undefined, base: number): boolean {
  if (cell?.type !== NUMBER) return true;
  cell.setNumber(cell.number + base);
  return !Number.isNaN(base);
}

function badSenml(message: string): Fault {
  return { code: "bad_senml", message };
}
