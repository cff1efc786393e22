import { canonical, canonicalInAnyCase } from "../parse/canonical.ts";
import type { Expression, Slot, Type } from "../parse/expression.ts";

/** Numbers the values that are computed once, and finds each again by the expression that it stands for. */
export class Slots {
  readonly #types: Type[] = [];
  readonly #bySpelling = new Map<string, number>();
  readonly #inAnyCase = new Map<string, number>();

  /** Takes the next index. With no `written`, the slot is found only by that index. */
  add(type: Type, written?: Expression): number {
    const index = this.#types.push(type) - 1;
    if (written) {
      this.#bySpelling.set(canonical(written), index);
      const spelling = canonicalInAnyCase(written);
      if (!this.#inAnyCase.has(spelling)) this.#inAnyCase.set(spelling, index);
    }
    return index;
  }

  at(index: number, offset: number): Slot {
    return { kind: "slot", index, type: this.#types[index]!, offset };
  }

  /** The slot for this very expression, else for one that differs only in the letter case of its fields. */
  find(part: Expression): Slot | undefined {
    if (part.kind === "literal" || this.#bySpelling.size === 0) return undefined;
    const index = this.#bySpelling.get(canonical(part)) ?? this.#inAnyCase.get(canonicalInAnyCase(part));
    return index === undefined ? undefined : this.at(index, part.offset);
  }
}
