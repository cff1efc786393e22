import { formatNumber } from "../../format.ts";
import type { Traffic } from "./use-traffic.ts";

/** A stream's rate and counters. */
export function Figures({ traffic }: { traffic: Traffic | undefined }) {
  const { counters, refused } = traffic?.details ?? {};
  const rate = traffic?.rates.at(-1);
  const problems: [string, number | undefined][] = [
    ["Late", counters?.late],
    ["Rejected", counters?.rejected],
    ["Refused lately", refused?.length],
  ];

  return (
    <dl class="figures">
      <div class="rate">
        <dt>Readings a second</dt>
        <dd>
          {shown(rate && Number(rate.toFixed(rate < 10 ? 1 : 0)))}
          <Sparkline values={traffic?.rates ?? []} />
        </dd>
      </div>
      <div>
        <dt>Accepted</dt>
        <dd>{shown(counters?.accepted)}</dd>
      </div>
      <div>
        <dt>Duplicate</dt>
        <dd>{shown(counters?.duplicate)}</dd>
      </div>
      {problems.map(([title, count]) => (
        <div key={title}>
          <dt>{title}</dt>
          <dd class={count ? "warn" : undefined}>{shown(count)}</dd>
        </div>
      ))}
    </dl>
  );
}

function shown(value: number | undefined): string {
  return value === undefined ? "…" : formatNumber(value);
}

function Sparkline({ values }: { values: number[] }) {
  if (values.length < 2) return null;
  const highest = Math.max(1, ...values);
  const points = values.map((value, index) => `${(100 * index) / (values.length - 1)},${22 - (20 * value) / highest}`);
  return (
    <svg class="sparkline" viewBox="0 0 100 24" preserveAspectRatio="none" aria-hidden="true">
      <polygon points={`0,24 ${points.join(" ")} 100,24`} />
      <polyline points={points.join(" ")} />
    </svg>
  );
}
