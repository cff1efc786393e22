/** Line plots as SVG, with no background and in colours that stand out from both a white page and a black one. */

export interface Line {
  label: string;
  /** `spread` draws a bar that far above and below. */
  points: { x: number; y: number; spread?: number }[];
}

export interface Panel {
  title: string;
  xLabel: string;
  logarithmic?: boolean;
  lines: Line[];
}

const size = { width: 270, height: 190, legend: 26 } as const;
const margin = { left: 52, right: 18, top: 24, bottom: 38 } as const;
const ink = "#78828c";
/** The lines also differ in their dashes, for readers who cannot tell the colours apart. */
const pens = [
  'stroke="#2f81f7"',
  'stroke="#1f9d6b" stroke-dasharray="2 2"',
  'stroke="#d9730d" stroke-dasharray="6 3"',
  'stroke="#b45fd0" stroke-dasharray="8 2 2 2"',
];

const short = (value: number) => Number(value.toFixed(1));
const text = (x: number, y: number, anchor: string, content: string, extra = "") =>
  `<text x="${short(x)}" y="${short(y)}" text-anchor="${anchor}"${extra}>${content}</text>`;

/** Lines with the same label have the same pen in every panel. */
export function plot(title: string, panels: readonly Panel[], columns = panels.length): string {
  const labels = [...new Set(panels.flatMap(({ lines }) => lines.map(({ label }) => label)))];
  const penOf = (label: string) => `${pens[labels.indexOf(label)]} fill="none" stroke-width="1.6"`;
  let left = 8;
  const legend = labels.map((label) => {
    const entry = `<path d="M${left} 12h22" ${penOf(label)}/>${text(left + 27, 16, "start", label)}`;
    left += 42 + 6 * label.length;
    return entry;
  });
  const panelWidth = Math.max(size.width, Math.ceil(left / columns));
  const [width, height] = [columns * panelWidth, Math.ceil(panels.length / columns) * size.height + size.legend];
  const drawn = panels.map((panel, index) => {
    const [x, y] = [(index % columns) * panelWidth, size.legend + Math.floor(index / columns) * size.height];
    return `<g transform="translate(${x} ${y})">\n${draw(panel, panelWidth, penOf).join("\n")}\n</g>`;
  });
  const frame = `xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}"`;
  const font = `font-family="Helvetica, Arial, sans-serif" font-size="12" fill="${ink}"`;
  return [`<svg ${frame} ${font}>`, `<title>${title}</title>`, ...legend, ...drawn, "</svg>\n"].join("\n");
}

function draw({ title, xLabel, logarithmic, lines }: Panel, width: number, penOf: (label: string) => string): string[] {
  const points = lines.flatMap((line) => line.points);
  const ys = points.map(({ y, spread = 0 }) => y + spread);
  const xTicks = evenTicks(Math.max(...points.map(({ x }) => x)));
  const yTicks = logarithmic ? halfDecades(Math.min(...ys), Math.max(...ys)) : evenTicks(Math.max(...ys));
  const [right, bottom] = [width - margin.right, size.height - margin.bottom];
  const xAt = scale(xTicks, margin.left, right, (value) => value);
  const yAt = scale(yTicks, bottom, margin.top, logarithmic ? Math.log : (value) => value);
  const label = (tick: number) => tick.toLocaleString("en");
  const grid = yTicks.map((tick) => `M${margin.left} ${yAt(tick)}H${right}`).join("");
  return [
    text(8, 13, "start", title, ' font-weight="bold"'),
    text((margin.left + right) / 2, size.height - 8, "middle", xLabel),
    `<path d="${grid}" stroke="${ink}" stroke-opacity="0.3"/>`,
    ...yTicks.map((tick) => text(margin.left - 5, yAt(tick) + 4, "end", label(tick))),
    ...xTicks.map((tick) => text(xAt(tick), bottom + 15, "middle", label(tick))),
    ...lines.toReversed().map(({ label, points }) => {
      const series = points.map(({ x, y }) => `${xAt(x)} ${yAt(y)}`).join(" ");
      const bars = points.map(({ x, y, spread }) => (spread ? `M${xAt(x)} ${yAt(y - spread)}V${yAt(y + spread)}` : ""));
      return `<path d="M${series}${bars.join("")}" ${penOf(label)}/>`;
    }),
  ];
}

function scale(ticks: number[], from: number, to: number, warp: (value: number) => number) {
  const [first, last] = [warp(ticks[0]!), warp(ticks.at(-1)!)];
  return (value: number) => short(from + ((to - from) * (warp(value) - first)) / (last - first));
}

/** Returns ticks from zero, in at most five round steps. */
function evenTicks(most: number): number[] {
  const unit = 10 ** Math.floor(Math.log10(most / 5));
  const step = unit * [1, 2, 5, 10].find((times) => 5 * times * unit >= most)!;
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

/** Returns the ticks from 1, 3, 10, 30 and so on that span the range. */
function halfDecades(least: number, most: number): number[] {
  const all = Array.from({ length: 20 }, (_, index) => (index % 2 === 0 ? 1 : 3) * 10 ** (index >> 1));
  return all.slice(
    all.findLastIndex((tick) => tick <= least),
    all.findIndex((tick) => tick > most) + 1,
  );
}
