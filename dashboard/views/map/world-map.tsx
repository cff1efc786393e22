import { useMemo, useRef } from "preact/hooks";
import type { Tree } from "../../../client/index.ts";
import { hosts } from "../../../core/protocol/regions.ts";
import { counted } from "../../format.ts";
import { useWidth } from "../../parts/use-width.ts";
import { keyOf, type TreeEvent } from "./events.tsx";
import { Glyph } from "./glyph.tsx";
import { type Cluster, layOut, type MapNode, type Point, places } from "./layout.ts";
import { Night } from "./night.tsx";
import { worldOf } from "./world.ts";

interface Props {
  tree: Tree;
  /** Regions that have been cut off. */
  down: readonly string[];
  hasSun: boolean;
}

export function WorldMap(props: Props) {
  const { ref, width } = useWidth();
  return <div ref={ref}>{width > 0 && <Drawing {...props} width={width} />}</div>;
}

function Drawing({ tree, down, hasSun, width }: Props & { width: number }) {
  const world = useMemo(() => worldOf(width), [width]);
  const clusters = layOut(tree, hosts, world.project, Math.max(7, width / 72), width / 19);
  const nodes = new Map(clusters.flatMap((cluster) => cluster.nodes).map((node) => [node.id, node]));
  const news = useNewEvents(tree.events, nodes);
  return (
    <svg
      class="map"
      width={width}
      height={world.height}
      role="img"
      aria-label={`World map of ${counted(tree.cells.length, "cell")}, which the table lists`}
    >
      <path class="sea" d={world.sea} />
      <path class="land" d={world.land} />
      {hasSun && <Night world={world} />}
      {clusters.map((cluster) => (
        <Place key={cluster.region} {...cluster} isDown={down.includes(cluster.region)} />
      ))}
      {[...nodes.values()].map((node) => {
        const other = nodes.get(node.linkedTo ?? "");
        return other && <path key={`${node.id} link`} class={`link to-${node.kind}`} d={arc(node.at, other.at)} />;
      })}
      {[...nodes.values()].map((node) => (
        <g key={node.id} class="node" data-kind={node.kind} style={{ transform: translation(node.at) }}>
          <title>{describe(node)}</title>
          <Glyph kind={node.kind} radius={node.radius} load={node.cell?.load} label={node.id.replace(/\D+/, "")} />
        </g>
      ))}
      {news.map(({ event, node }) => (
        <g key={keyOf(event)} class={`news ${event.type}`} style={{ transform: translation(node.at) }}>
          <circle class="ripple" r={node.radius} />
          <text y={-1.7 * node.radius - 4}>{event.type}</text>
        </g>
      ))}
    </svg>
  );
}

function Place({ region, at: [x, y], radius, isDown }: Cluster & { isDown: boolean }) {
  return (
    <g class={isDown ? "place down" : "place"}>
      <title>{places[region].name}</title>
      <circle cx={x} cy={y} r={radius} />
      <text x={x} y={y + radius + 13}>
        {region}
        {isDown && " off"}
      </text>
    </g>
  );
}

/** The events since the map was opened, each at its cell, or at the cell's last position if it has been removed. */
function useNewEvents(events: TreeEvent[], nodes: Map<string, MapNode>): { event: TreeEvent; node: MapNode }[] {
  const memory = useRef<{ nodes: typeof nodes; sites: Map<string, MapNode | undefined> }>(undefined);
  const before = memory.current;
  const siteOf = (event: TreeEvent) =>
    before?.sites.has(keyOf(event))
      ? before.sites.get(keyOf(event))
      : before && (nodes.get(event.cell) ?? before.nodes.get(event.cell));
  const sites = new Map(events.map((event) => [keyOf(event), siteOf(event)]));
  memory.current = { nodes, sites };
  return events.flatMap((event) => {
    const node = sites.get(keyOf(event));
    return node ? [{ event, node }] : [];
  });
}

function describe({ id, kind, region, linkedTo, cell }: MapNode): string {
  if (kind === "replica") return `${id} in ${region}, a replica of ${linkedTo}`;
  if (!cell) return `${id} in ${region}`;
  return `${id} in ${region}, ${cell.load === null ? "not answering" : `at ${Math.round(100 * cell.load)}% of its capacity`}`;
}

function translation([x, y]: Point): string {
  return `translate(${x}px, ${y}px)`;
}

/** Bowed northwards, so that links along one line can be told apart. */
function arc([fromX, fromY]: Point, [toX, toY]: Point): string {
  return `M${fromX},${fromY} Q${(fromX + toX) / 2},${(fromY + toY) / 2 - Math.abs(toX - fromX) / 6} ${toX},${toY}`;
}
