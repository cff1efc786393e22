import { Api } from "./client/api.ts";
import { type Connection, endpointOf } from "./client/connection.ts";
import { interruption } from "./interruption.ts";
import { table } from "./output/table.ts";
import { print, printJson } from "./output/terminal.ts";

interface Cell {
  id: string;
  parent: string;
  region: string;
  kind: string;
  load: number | null;
  slots: number;
  overload: string | null;
  deposed: boolean;
}

interface Tree {
  rendezvous: { id: string; region: string };
  cells: Cell[];
  events: { time: string; type: string; cell: string; reason: string }[];
}

export async function showTree(stream: string, options: Connection & { json?: boolean }): Promise<void> {
  const tree = await new Api(endpointOf(options), interruption).request<Tree>("GET", `/v1/streams/${stream}/tree`);
  if (options.json) return printJson([tree]);

  const rowsUnder = (parent: string, indent: string): (string | number)[][] =>
    tree.cells
      .filter((cell) => cell.parent === parent)
      .flatMap(({ id, kind, region, load, slots }, index, siblings) => {
        const last = index === siblings.length - 1;
        const row = [
          `${indent}${last ? "└─" : "├─"} ${id}`,
          kind,
          region,
          load === null ? "?" : `${Math.round(100 * load)}%`,
        ];
        return [[...row, kind === "leaf" ? slots : ""], ...rowsUnder(id, indent + (last ? "   " : "│  "))];
      });
  const { id, region } = tree.rendezvous;
  const notes = [
    ...tree.events.map(({ time, type, cell, reason }) => `${time}  ${type} ${cell}: ${reason}`),
    ...tree.cells.flatMap((cell) =>
      cell.deposed ? `${cell.id} has been deposed, and has yet to deliver what it held.` : [],
    ),
    ...tree.cells.flatMap((cell) => (cell.overload ? `${cell.id} is overloaded: ${cell.overload}` : [])),
  ];
  const cells = table(
    ["cell", "kind", "region", "load", "slots"],
    [[id, "root", region, "", ""], ...rowsUnder(id, "")],
  );
  await print(notes.length > 0 ? [...cells, "", ...notes] : cells);
}
