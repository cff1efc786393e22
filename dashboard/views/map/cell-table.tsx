import type { Tree } from "../../../client/index.ts";
import { counted } from "../../format.ts";
import { Warnings } from "../../parts/notes.tsx";
import { Table } from "../../parts/table.tsx";
import { toneOf } from "./glyph.tsx";

type Cell = Tree["cells"][number];

export function CellTable({ rendezvous, cells }: Tree) {
  const replicaRegions = rendezvous.replicas.map(({ region, inSync }) => (inSync ? region : `${region} (catching up)`));
  return (
    <section class="card">
      <header>
        <h2>{counted(cells.length, "cell")}</h2>
      </header>
      <Table
        label="Cells"
        items={cells}
        keyOf={({ id }) => id}
        columns={[
          { title: "Cell", cell: ({ id, kind }) => (kind === "inner" ? `${id} (inner)` : id) },
          { title: "Region", cell: ({ region }) => region },
          { title: "Load", cell: (cell) => <Load {...cell} /> },
          {
            title: "Replicas",
            class: "muted",
            cell: ({ replicas }) => replicas.map(({ region }) => region).join(", ") || "–",
          },
        ]}
      />
      <Warnings warnings={cells.flatMap(({ id, overload }) => (overload ? [`${id}: ${overload}`] : []))} />
      <p class="foot">
        The rendezvous, where the cells' results meet, is in {rendezvous.region}
        {replicaRegions.length > 0 &&
          `, with ${replicaRegions.length > 1 ? "replicas" : "a replica"} in ${replicaRegions.join(" and ")}`}
        .
      </p>
    </section>
  );
}

function Load({ load, deposed }: Cell) {
  if (load === null) return <span class="bad">{deposed ? "replaced" : "no answer"}</span>;
  return (
    <span class="gauge">
      <span>
        <i class={toneOf(load)} style={{ width: `${Math.min(100, 100 * load)}%` }} />
      </span>
      {Math.round(100 * load)}%
    </span>
  );
}
