import { apiOf, type Options } from "../api.ts";
import { UsageError } from "../errors.ts";
import { sections, table } from "../output/table.ts";
import { print, printJson } from "../output/terminal.ts";

type TreeOptions = Options & { abandon?: string; dryRun?: boolean };

export async function showTree(stream: string, options: TreeOptions): Promise<void> {
  if (options.abandon !== undefined) return abandon(stream, options.abandon, options);
  if (options.dryRun) throw new UsageError("--dry-run goes with --abandon.");
  const tree = await apiOf(options).streams.tree(stream);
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
  await print(sections(cells, notes));
}

async function abandon(stream: string, cell: string, options: TreeOptions): Promise<void> {
  const { dryRun = false } = options;
  const outcome = await apiOf(options).streams.abandon(stream, cell, { dryRun });
  if (options.json) return printJson([{ ...outcome, dryRun }]);
  const { lost, deposedAt } = outcome;
  const reported = lost ? `its readings from ${lost.from} to ${lost.to}, and any others` : "any readings";
  const verb = dryRun ? `Abandoning ${cell} would lose` : `Abandoned ${cell}. That loses`;
  return print([`${verb} ${reported} that only it knew of when it was replaced at ${deposedAt}.`]);
}
