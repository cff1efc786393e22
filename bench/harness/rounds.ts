import { parseDuration } from "../../core/protocol/time.ts";
import type { BodyMaker } from "./bodies.ts";
import { printTable, quantile, spread, verdict, whole } from "./figures.ts";
import { load, type Target } from "./targets.ts";

export const rounds = 5;
export const usualRoundMs = parseDuration(process.env.BENCH_ROUND ?? "1500ms")!;

export interface Side {
  label: string;
  start(): Promise<Target>;
  /** The least that our own rate should be, as a multiple of this side's. */
  goal?: number;
}

export interface Comparison {
  title: string;
  own: Side;
  rivals: Side[];
  makeBody: BodyMaker;
  roundMs?: number;
  /** How many bodies are in flight at once. */
  underWay?: number;
  /** If set, the rate counts deliveries: each reading once for each socket. */
  sockets?: number;
}

interface Round {
  rate: number;
  /** The rate per second of the server's processor time. */
  busyRate: number;
}

/** Loads the sides in alternation, since rates drift on shared cores. Throws if any side loses a reading. */
export async function compare(comparison: Comparison): Promise<void> {
  const { own, rivals, makeBody, roundMs = usualRoundMs, underWay, sockets = 1 } = comparison;
  /** For a target that works in the background, its processor time at the end of its last round. */
  const drainedAt = new Map<Target, number>();
  const turn = async (target: Target, durationMs: number): Promise<Round> => {
    const [startedAt, busyBeforeMs] = [performance.now(), target.busyMs()];
    const betweenMs = busyBeforeMs - (drainedAt.get(target) ?? busyBeforeMs);
    const loadRate = sockets * (await load(target, makeBody, durationMs, underWay));
    const loadMs = performance.now() - startedAt;
    const totalMs = betweenMs + loadMs + ((await target.drain?.()) ?? 0);
    const rate = (loadRate * loadMs) / totalMs;
    const busyShare = (betweenMs + target.busyMs() - busyBeforeMs) / totalMs;
    if (target.drain) drainedAt.set(target, target.busyMs());
    await target.rest?.();
    return { rate, busyRate: rate / busyShare };
  };
  const sides: { target: Target; results: Round[] }[] = [];
  try {
    for (const { start } of [own, ...rivals]) sides.push({ target: await start(), results: [] });
    for (const { target } of sides) await turn(target, 2 * usualRoundMs);
    for (let round = 0; round < rounds; round++) {
      for (const { target, results } of round % 2 === 0 ? sides : sides.toReversed())
        results.push(await turn(target, roundMs));
    }
  } finally {
    await finishAll(sides.map(({ target }) => target));
  }
  print(
    comparison,
    sides.map(({ results }) => results),
  );
}

/** Waits for all targets before it throws, so that one failure does not leave the others running. */
async function finishAll(targets: Target[]): Promise<void> {
  const finishing = targets.map((target) => target.finish());
  await Promise.allSettled(finishing);
  await Promise.all(finishing);
}

function print({ title, own, rivals, sockets }: Comparison, results: Round[][]): void {
  const rows = [own, ...rivals].map(({ label, goal }, side) => {
    const values = (key: keyof Round) => results[side]!.map((round) => round[key]);
    const ratios = (key: keyof Round) => values(key).map((value, round) => results[0]![round]![key] / value);
    const rates = [label, spread(values("rate"), whole), whole(quantile(values("busyRate"), 0.5))];
    if (side === 0) return rates;
    return [
      ...rates,
      spread(ratios("rate"), (ratio) => ratio.toFixed(2)),
      quantile(ratios("busyRate"), 0.5).toFixed(2),
      goal === undefined ? "" : verdict(`≥ ${goal}`, quantile(ratios("rate"), 0.5) >= goal),
    ];
  });
  const unit = `${sockets === undefined ? "readings" : "deliveries"} a second`;
  printTable(title, [["", unit, "by CPU", `${own.label} ÷ this`, "by CPU", "target"], ...rows]);
}
