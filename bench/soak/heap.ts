import type { ObjectRole } from "../../core/protocol/messages/messages.ts";
import { roles } from "../../durable-objects/roles.ts";

/** V8's format, as far as it is read here. */
interface Snapshot {
  snapshot: { meta: { node_fields: string[]; node_types: [string[]]; edge_fields: string[]; edge_types: [string[]] } };
  nodes: number[];
  edges: number[];
  strings: string[];
}

/** In bytes. `caches` is what only the caches' pool keeps alive. `rest` is code, modules' own data and the platform's. */
export type Heap = Record<ObjectRole | "caches" | "rest", number>;

/**
 * Attributes the bytes of a heap snapshot to roles, which locally all run in one isolate. A role gets what is reachable
 * from its objects but not from modules, without the platform's native objects and the caches.
 */
export function heapByRole(text: string): Heap {
  const graph = graphOf(JSON.parse(text));
  const instances = new Map(Object.values(roles).map(({ name }) => [name, [] as number[]]));
  const seen = new Uint8Array(graph.count);
  let totalBytes = 0;
  for (let node = 0; node < graph.count; node++) {
    totalBytes += graph.bytes(node);
    const [type, name] = [graph.type(node), graph.name(node)];
    if (type === "native" && !name.includes("ArrayBufferData")) seen[node] = 1;
    if (type !== "object") continue;
    // The bundler numbers a class whose name is taken, and prefixes one that refers to itself.
    const className = name.replace(/^_|\d+$/g, "");
    instances.get(className)?.push(node);
    if (instances.has(className)) seen[node] = 1;
  }
  const caches = cacheTables(graph);
  for (const node of caches) seen[node] = 1;

  /** Returns the bytes reachable from these nodes, leaving out whatever an earlier call counted. */
  const weigh = (from: number[]) => {
    const pending = [...from];
    let bytes = 0;
    for (let node = pending.pop(); node !== undefined; node = pending.pop()) {
      bytes += graph.bytes(node);
      for (const target of graph.targets(node)) {
        if (!seen[target]) pending.push(target);
        seen[target] = 1;
      }
    }
    return bytes;
  };
  // An instance's shape leads to its class, and so to every module.
  const shapes = [...instances.values()].flat().flatMap((node) => graph.targets(node));
  weigh(shapes.filter((node) => graph.name(node).startsWith("system / Map")));
  const shares = Object.entries(roles).map(([role, { name }]) => [role, weigh(instances.get(name)!)] as const);
  shares.push(["caches", weigh(caches)]);
  const rest = shares.reduce((left, [, bytes]) => left - bytes, totalBytes);
  return { ...Object.fromEntries(shares), rest } as Heap;
}

/** Finds the nodes that hold the entries of runtime/cache/cache.ts: its pool, and each cache's own map. */
function cacheTables(graph: ReturnType<typeof graphOf>): number[] {
  const tables = new Set<number>();
  for (let node = 0; node < graph.count; node++) {
    const pool = graph.field(node, /^pool\d*$/);
    // Other modules may have a `pool`, but not one with the options of an LRUCache.
    if (pool !== undefined && graph.field(pool, /^ttlAutopurge$/) !== undefined) tables.add(pool);
    const siblings = graph.field(node, /^siblings$/);
    if (siblings !== undefined && graph.field(node, /^key$/) !== undefined) tables.add(siblings);
  }
  return [...tables];
}

function graphOf({ snapshot: { meta }, nodes, edges, strings }: Snapshot) {
  const column = (table: number[], fields: string[], field: string) => {
    const offset = fields.indexOf(field);
    return (index: number) => table[index * fields.length + offset]!;
  };
  const ofNode = (field: string) => column(nodes, meta.node_fields, field);
  const ofEdge = (field: string) => column(edges, meta.edge_fields, field);
  const [type, name, edgeCount] = [ofNode("type"), ofNode("name"), ofNode("edge_count")];
  const [edgeType, target] = [ofEdge("type"), ofEdge("to_node")];
  const edgeName = ofEdge("name_or_index");
  const named = ["context", "property"].map((kind) => meta.edge_types[0].indexOf(kind));
  const weak = meta.edge_types[0].indexOf("weak");
  const count = nodes.length / meta.node_fields.length;
  const firstEdges = new Uint32Array(count + 1);
  for (let node = 0; node < count; node++) firstEdges[node + 1] = firstEdges[node]! + edgeCount(node);
  return {
    count,
    bytes: ofNode("self_size"),
    type: (node: number) => meta.node_types[0][type(node)]!,
    name: (node: number) => strings[name(node)]!,
    /** What a property of an object, or a variable of a scope, refers to. */
    field(node: number, wanted: RegExp): number | undefined {
      for (let edge = firstEdges[node]!; edge < firstEdges[node + 1]!; edge++)
        if (named.includes(edgeType(edge)) && wanted.test(strings[edgeName(edge)]!))
          return target(edge) / meta.node_fields.length;
      return undefined;
    },
    /** The nodes that this node keeps alive. */
    targets(node: number): number[] {
      const targets: number[] = [];
      for (let edge = firstEdges[node]!; edge < firstEdges[node + 1]!; edge++)
        if (edgeType(edge) !== weak) targets.push(target(edge) / meta.node_fields.length);
      return targets;
    },
  };
}
