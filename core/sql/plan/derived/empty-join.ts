import { unquoted } from "../../../protocol/data/quoted-numbers.ts";
import { excerpt, invalid } from "../../error.ts";
import { equalityOfSlot } from "../../parse/expression.ts";
import { substitute } from "../../parse/nodes.ts";
import type { Conjunct } from "../../parse/statement.ts";
import { constantValueOf } from "../constant-folding.ts";
import { windowStart } from "./column-resolver.ts";
import { slotsIn } from "./pushdown.ts";
import type { Select } from "./select.ts";

/** The columns that tell an input's rows apart, if known. An empty list means that the input has one row. */
type UniqueKeysOf = (input: string) => readonly string[] | undefined;

const acrossWindows = "To compare a row with the one before, use LAG: SELECT x - LAG(x) AS change FROM q.";

const reasons = {
  always: "whatever the rows. Compare a column of one input with a column of the other.",
  sameWindow: `since a join pairs rows of the same window. ${acrossWindows}`,
  sameRow: `since each row is paired only with itself. To pair different rows, join on fewer keys than the input groups by. ${acrossWindows}`,
  contradiction:
    "given the join's other conditions. To pair different rows, leave that column out of USING or ON, or use CROSS JOIN.",
};

/**
 * Refuses a join with a condition that is never TRUE, given that its rows are of one window, and that two rows of one
 * input with the same keys are the same row. It finds the usual mistakes, not every contradiction.
 */
export function refuseEmptyJoin(select: Select, uniqueKeysOf: UniqueKeysOf): void {
  const { branch, matches } = select;
  refuseNeverTrue(select, uniqueKeysOf);
  // While a row is tested for a match it is there, so its `time` is the window's.
  for (const [term, conjuncts] of matches) {
    const read = select.read.map((column) => (column.startOf === term ? windowStart : column));
    const { equalities } = branch.terms[term]!.match!;
    refuseNeverTrue({ branch: { ...branch, equalities }, read, conjuncts }, uniqueKeysOf);
  }
}

type Conditions = Pick<Select, "branch" | "read" | "conjuncts">;

function refuseNeverTrue(select: Conditions, uniqueKeysOf: UniqueKeysOf): void {
  const refuse = ({ text, expression }: Conjunct, reason: string) =>
    invalid(`This join can never match: ${excerpt(text)} is never true, ${reason}`, expression.offset);
  const { conjuncts, read } = select;
  const ownSlots = read.map((column) => read.indexOf(column));
  const equatedSlots = firstEqualSlots(select, () => undefined);
  const sameRowSlots = firstEqualSlots(select, uniqueKeysOf);
  const isNeverTrue = ({ expression }: Conjunct, slots: readonly number[]) => {
    const merged = substitute(expression, (part) =>
      part.kind === "slot" ? { ...part, index: slots[part.index]! } : undefined,
    );
    return constantValueOf(merged) === false;
  };
  const required = new Map<number, unknown>();
  for (const conjunct of conjuncts) {
    const slots = slotsIn(conjunct.expression);
    // WHERE FALSE is no mistake.
    if (slots.length === 0) continue;
    if (isNeverTrue(conjunct, ownSlots)) {
      const onTime = slots.some((slot) => read[slot] === windowStart);
      throw refuse(conjunct, onTime ? reasons.sameWindow : reasons.always);
    }
    if (isNeverTrue(conjunct, equatedSlots)) throw refuse(conjunct, reasons.contradiction);
    if (isNeverTrue(conjunct, sameRowSlots)) throw refuse(conjunct, reasons.sameRow);
    const demand = equalityOfSlot(conjunct.expression);
    if (!demand) continue;
    const [slot, value] = [sameRowSlots[demand.slot]!, unquoted(demand.value)];
    if (required.has(slot) && required.get(slot) !== value) throw refuse(conjunct, reasons.contradiction);
    required.set(slot, value);
  }
}

/** For each slot, the first that must hold the same value because both are one column of one input. */
function firstEqualSlots({ branch, read }: Conditions, uniqueKeysOf: UniqueKeysOf): number[] {
  const { terms, equalities } = branch;
  const equated = (name: string, ...pair: number[]) =>
    equalities.some(({ columns }) =>
      pair.every((term) => columns.some((each) => each.term === term && each.column === name)),
    );
  const agree = (name: string, left: number, right: number) => {
    const input = terms[left]?.input;
    if (input === undefined || input !== terms[right]?.input) return false;
    return equated(name, left, right) || uniqueKeysOf(input)?.every((key) => equated(key, left, right)) === true;
  };
  return read.map((column) =>
    read.findIndex(
      (other) => other === column || (other.name === column.name && agree(column.name, other.term, column.term)),
    ),
  );
}
