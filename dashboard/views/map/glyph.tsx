import type { MapNode } from "./layout.ts";

type Props = Pick<MapNode, "kind" | "radius"> & { load?: number | null; label?: string };

/** Draws a node centred on the origin. A cell's ring fills with its load. */
export function Glyph({ kind, radius, load, label }: Props) {
  if (kind === "replica") return <circle class="replica" r={0.42 * radius} />;
  if (kind === "rendezvous") {
    const side = 1.25 * radius;
    return (
      <rect
        class="rendezvous"
        x={-side / 2}
        y={-side / 2}
        width={side}
        height={side}
        rx={side / 6}
        transform="rotate(45)"
      />
    );
  }
  const ring = { r: 0.87 * radius, "stroke-width": 0.26 * radius };
  return (
    <g class={`cell ${kind} ${toneOf(load ?? null)}`}>
      <circle class="track" {...ring} />
      <circle class="load" {...ring} pathLength={1} stroke-dasharray={`${load ?? 1} 1`} transform="rotate(-90)" />
      {label && radius >= 11 && <text font-size={radius * (label.length > 2 ? 0.66 : 0.8)}>{label}</text>}
    </g>
  );
}

export function toneOf(load: number | null): "good" | "warn" | "bad" {
  if (load === null) return "bad";
  return load >= 1 ? "warn" : "good";
}

export function Legend() {
  const entries: [string, Omit<Props, "radius">][] = [
    ["Cell and its load", { kind: "leaf", load: 0.65 }],
    ["Rendezvous", { kind: "rendezvous" }],
    ["Replica", { kind: "replica" }],
  ];
  return (
    <>
      {entries.map(([words, glyph]) => (
        <span key={words} class="key">
          <svg viewBox="-9 -9 18 18" width="18" height="18" aria-hidden="true">
            <Glyph {...glyph} radius={8} />
          </svg>
          {words}
        </span>
      ))}
    </>
  );
}
