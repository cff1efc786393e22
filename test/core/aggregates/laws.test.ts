import { expect, test } from "vitest";
import { brokenLaws } from "./laws.ts";
import { samples } from "./samples.ts";

/** A correct average, which each case below breaks in one way. */
class Mean {
  static kind = "mean";
  static takes = "number";
  state = { count: 0, sum: 0 };

  add(input, row) {
    this.state.count++;
    this.state.sum += input.numbers[row];
  }

  merge(other) {
    this.state.count += other.state.count;
    this.state.sum += other.state.sum;
  }

  encode() {
    return this.state;
  }

  restore(encoded) {
    this.state = encoded;
  }
}

const small = samples.filter(({ readings }) => readings.length <= 40);

function lawsBrokenBy(overrides) {
  class Spoilt extends Mean {}
  Object.assign(Spoilt.prototype, overrides);
  const result = ({ state }) => state.sum / state.count;
  return brokenLaws({ name: "SPOILT", summary: Spoilt, gives: "number", result }, { samples: small });
}

test("a lawful aggregate breaks no law", () => {
  expect(lawsBrokenBy({})).toEqual({});
});

const faults = {
  "averages two averages": {
    laws: ["associativity", "split"],
    merge({ state: { count, sum } }) {
      if (count === 0) return;
      const own = this.state;
      this.state = own.count === 0 ? { count, sum } : { count: 1, sum: (own.sum / own.count + sum / count) / 2 };
    },
  },
  "keeps whichever came last": {
    laws: ["commutativity", "order", "split"],
    add(input, row) {
      this.state = { count: 1, sum: input.numbers[row] };
    },
    merge(other) {
      if (other.state.count > 0) this.state = { ...other.state };
    },
  },
  "counts each merge as a reading": {
    laws: ["identity", "split"],
    merge(other) {
      Mean.prototype.merge.call(this, other);
      this.state.count++;
    },
  },
  "rounds what it stores": {
    laws: ["encoding"],
    encode() {
      return { ...this.state, sum: Math.round(this.state.sum) };
    },
  },
  "adopts the other's state": {
    laws: ["isolation"],
    merge(other) {
      if (this.state.count === 0) this.state = other.state;
      else Mean.prototype.merge.call(this, other);
    },
  },
  "reads sources without saying so": {
    laws: ["sources"],
    add(input, row) {
      if (input.source(row) !== "a") Mean.prototype.add.call(this, input, row);
    },
  },
};

test.each(Object.entries(faults))("an aggregate that %s is caught", (_, { laws, ...overrides }) => {
  expect(Object.keys(lawsBrokenBy(overrides)).sort()).toEqual(laws);
});

test("a broken law comes with its sample and both answers", () => {
  const { encode } = faults["rounds what it stores"];
  expect(lawsBrokenBy({ encode }).encoding).toMatch(/^\d+ of [a-z ]+: -?[\d.]+ ≠ -?[\d.]+$/);
});
