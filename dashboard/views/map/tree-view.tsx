import { useCallback } from "preact/hooks";
import { dayMs } from "../../../cli/serve/demo/sun.ts";
import type { CallOptions, Stream } from "../../../client/index.ts";
import { useServer } from "../../data/server.ts";
import { usePoll } from "../../data/use-poll.ts";
import { Loading } from "../../parts/notes.tsx";
import { CellTable } from "./cell-table.tsx";
import { Events } from "./events.tsx";
import { Legend } from "./glyph.tsx";
import { RegionSwitches, useRegions } from "./regions.tsx";
import { WorldMap } from "./world-map.tsx";

export function TreeView({ stream: { name, queries } }: { stream: Stream }) {
  const { client } = useServer();
  const load = useCallback((options: CallOptions) => client.streams.tree(name, options), [client, name]);
  const { value: tree } = usePoll(load, 2000);
  const wan = useRegions();
  if (!tree) return <Loading />;
  const isDemo = name === "demo" && queries.includes("demo_sites");
  return (
    <>
      {isDemo && (
        <p class="muted">
          Synthetic solar panels report by day, and a day lasts {dayMs / 1000} seconds. Cells split and move to follow
          them, and merge at night.
        </p>
      )}
      <div class="atlas">
        <section class="card">
          <WorldMap
            tree={tree}
            hasSun={isDemo}
            down={wan.regions.filter(({ down }) => down).map(({ region }) => region)}
          />
          <p class="foot legend">
            <Legend />
            <span class="credit">Map: Natural Earth</span>
          </p>
          <RegionSwitches {...wan} />
        </section>
        <Events events={tree.events} />
        <CellTable {...tree} />
      </div>
    </>
  );
}
