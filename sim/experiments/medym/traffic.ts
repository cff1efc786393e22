import { serialize } from "node:v8";
import { hostIn } from "../../../core/protocol/names.ts";

/** The size of a value as the platform encodes it in a call. */
export const bytesOf = (value: unknown) => serialize(value).length;

/** Amounts by name. */
export class Totals extends Map<string, number> {
  add(name: string, amount: number): void {
    this.set(name, (this.get(name) ?? 0) + amount);
  }

  get sum(): number {
    return [...this.values()].reduce((sum, amount) => sum + amount, 0);
  }

  peak(among = (_name: string) => true): { name: string; amount: number } {
    let peak = { name: "", amount: 0 };
    for (const [name, amount] of this) if (amount > peak.amount && among(name)) peak = { name, amount };
    return peak;
  }
}

export interface Call {
  /** Servers, by names that end in `@host`. */
  from: string;
  to: string;
  /** The readings that it carries, or the change of a subscription that it serves, by serial. */
  subjects: readonly number[];
  bytes: number;
}

/**
 * One meter for every scheme. The underlay has a link between each two hosts, and an access link for each server. A call
 * crosses the access links of both its ends and, if their hosts differ, the link between those. A link's stress is the
 * number of copies of readings that cross it, either way.
 */
export class Traffic {
  calls = 0;
  /** Of calls and their replies. */
  bytes = 0;
  /** In and out. */
  readonly serverBytes = new Totals();
  readonly accessStress = new Totals();
  readonly backboneStress = new Totals();
  readonly #touched = new Map<number, Set<string>>();

  /** The number of servers that sent or received each subject, summed over the subjects. */
  get touches(): number {
    return [...this.#touched.values()].reduce((sum, servers) => sum + servers.size, 0);
  }

  touched(subject: number, server: string): boolean {
    return this.#touched.get(subject)?.has(server) ?? false;
  }

  call({ from, to, subjects, bytes }: Call): void {
    this.calls++;
    this.charge(from, to, bytes);
    for (const server of [from, to]) this.accessStress.add(server, subjects.length);
    const ends = [hostIn(from), hostIn(to)].sort();
    if (ends[0] !== ends[1]) this.backboneStress.add(ends.join("–"), subjects.length);
    for (const subject of subjects)
      this.#touched.set(subject, (this.#touched.get(subject) ?? new Set()).add(from).add(to));
  }

  /** For bytes that are not a call of their own, such as a reply. */
  charge(from: string, to: string, bytes: number): void {
    this.bytes += bytes;
    for (const server of [from, to]) this.serverBytes.add(server, bytes);
  }
}
