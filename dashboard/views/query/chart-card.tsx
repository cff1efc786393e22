import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { Chart } from "./chart.tsx";
import { type Choice, haveUniqueKeys, linesOf, measuresOf, type Sample } from "./series.ts";

interface Props {
  samples: readonly Sample[];
  keys: readonly string[];
  pick: Choice;
  /** For the legend's values. */
  format(value: number): string;
  /** The zone in which times are shown, if not the viewer's. */
  zone?: string | undefined;
  /** Further controls. */
  children?: ComponentChildren;
}

/** One numeric column at a time, since two seldom share a scale. */
export function ChartCard({ samples, keys, pick, format, zone, children }: Props) {
  const [chosen, setChosen] = useState<string>();
  const measures = useMemo(() => measuresOf(samples, keys), [samples, keys]);
  const measure = measures.find((name) => name === chosen) ?? measures[0];
  const lines = useMemo(
    () => (measure !== undefined && haveUniqueKeys(samples, keys) ? linesOf(samples, keys, measure, pick) : undefined),
    [samples, keys, measure, pick],
  );
  const whyNone =
    measure === undefined
      ? "No column holds a number."
      : "A window has several rows that no group key tells apart. Select every key of GROUP BY to get a line for each group.";
  return (
    <section class="card">
      <header>
        <h2>Chart</h2>
        {lines && (
          <select
            aria-label="Column to chart"
            value={measure}
            onChange={(event) => setChosen(event.currentTarget.value)}
          >
            {measures.map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
        )}
        <span class="actions">{children}</span>
      </header>
      {lines ? (
        <Chart label={measure!} format={format} zone={zone} {...lines} />
      ) : (
        <p class="padded muted">{whyNone}</p>
      )}
      {lines && lines.groupCount > lines.lines.length && (
        <p class="foot">
          {lines.lines.length} of {lines.groupCount} groups are drawn. WHERE chooses others.
        </p>
      )}
    </section>
  );
}
