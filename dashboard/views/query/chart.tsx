import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { useListener } from "../../data/use-listener.ts";
import { formatClock, formatTick, formatTimeAs } from "../../format.ts";
import { useWidth } from "../../parts/use-width.ts";
import type { Lines } from "./series.ts";

const dark = matchMedia("(prefers-color-scheme: dark)");
const spanSecondsMin = 30;

interface Props extends Lines {
  label: string;
  format(value: number): string;
  zone: string | undefined;
}

/** The legend gives each line's last value, or that under the pointer. */
export function Chart({ label, times, lines, format, zone }: Props) {
  const { ref, width } = useWidth();
  const plot = useRef<uPlot>(undefined);
  // Read at each render as well as on the event, which Chromium drops if the change has been read first.
  const isDark = dark.matches;
  const [, setChanges] = useState(0);
  const [pointed, setPointed] = useState<number | null>(null);
  const data: uPlot.AlignedData = [times, ...lines.map(({ values }) => values)];

  useListener(dark, "change", () => setChanges((changes) => changes + 1));
  // A canvas keeps its size, lines and colours, so it is made again when one of those changes.
  useLayoutEffect(() => {
    if (width === 0) return;
    const made = new uPlot(optionsFor(width, lines.length, zone, setPointed), data, ref.current!);
    plot.current = made;
    return () => made.destroy();
  }, [width, lines.length, isDark, zone]);
  useLayoutEffect(() => plot.current?.setData(data), [times, lines]);

  const pointedTime = pointed === null ? undefined : times[pointed];
  return (
    <figure class="chart">
      <div ref={ref} role="img" aria-label={`Chart of ${label}: ${times.length} points in time`} />
      <figcaption>
        {lines.map((line, index) => {
          const value =
            pointedTime === undefined ? line.values.findLast((held) => held !== null) : line.values[pointed!];
          return (
            <span key={line.label} class="key">
              <i style={{ background: `var(--line-${index})` }} />
              <bdi class="value">{line.label}</bdi>
              <b>{value == null ? "–" : format(value)}</b>
            </span>
          );
        })}
        {pointedTime !== undefined && <span class="pointed muted">at {formatClock(1000 * pointedTime, zone)}</span>}
      </figcaption>
    </figure>
  );
}

function optionsFor(
  width: number,
  lineCount: number,
  zone: string | undefined,
  onPoint: (index: number | null) => void,
): uPlot.Options {
  const style = getComputedStyle(document.documentElement);
  const colour = (name: string) => style.getPropertyValue(name);
  const axis = {
    font: `12px ${getComputedStyle(document.body).fontFamily}`,
    gap: 8,
    stroke: colour("--muted"),
    ticks: { show: false },
    grid: { stroke: colour("--rule"), width: 1 },
  };
  return {
    width,
    height: width < 600 ? 220 : 300,
    padding: [12, 32, 0, 0],
    ...(zone && { tzDate: (seconds: number) => uPlot.tzDate(new Date(1000 * seconds), zone) }),
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? null)] },
    // Left to itself, uPlot gives a single point a span of years.
    scales: { x: { range: ({ data: [times] }) => spanOf(times[0] ?? 0, times[times.length - 1] ?? 0) } },
    axes: [
      {
        ...axis,
        size: 32,
        space: 90,
        grid: { show: false },
        values: (_, ticks, _axis, _space, step) => ticks.map((tick) => tickOf(1000 * tick, step, zone)),
      },
      { ...axis, size: 56, values: (_, ticks) => ticks.map(formatTick) },
    ],
    series: [
      {},
      ...Array.from({ length: lineCount }, (_, index) => {
        const stroke = colour(`--line-${index}`);
        return { stroke, width: 1.75, spanGaps: true, points: { size: 5, fill: stroke, show: isSparse } };
      }),
    ],
  };
}

/** Counts only the line's own values, so that a lone reading among many empty windows still shows. */
function isSparse({ data, width }: uPlot, series: number): boolean {
  return [...data[series]!].filter((value) => value != null).length <= width / 20;
}

function spanOf(first: number, last: number): [number, number] {
  return [Math.min(first, last - spanSecondsMin), last];
}

function tickOf(timeMs: number, stepSeconds: number, zone: string | undefined): string {
  if (stepSeconds < 60) return formatTimeAs("second", timeMs, zone);
  const minute = formatTimeAs("minute", timeMs, zone);
  return stepSeconds >= 86_400 || minute === "00:00" ? formatTimeAs("day", timeMs, zone) : minute;
}
