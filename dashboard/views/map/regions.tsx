import { useMemo } from "preact/hooks";
import type { CallOptions, Region } from "../../../client/index.ts";
import { useServer } from "../../data/server.ts";
import { useAction } from "../../data/use-action.ts";
import { usePoll } from "../../data/use-poll.ts";
import { Failure } from "../../parts/notes.tsx";
import { places } from "./layout.ts";

interface RegionState {
  region: Region;
  down: boolean;
}

/** Empty unless the server runs with `--wan`. */
export function useRegions() {
  const { client } = useServer();
  const load = useMemo(() => {
    let hasWan: boolean | undefined;
    return async (options: CallOptions) => {
      // `/health` is asked first, since a browser would log a 404 from `/dev/regions` as an error.
      hasWan ??= (await client.request<{ wan?: true }>("GET", "/health", options)).wan === true;
      try {
        return hasWan ? (await client.request<{ regions: RegionState[] }>("GET", "/dev/regions", options)).regions : [];
      } catch (error) {
        // The server may come back without the flag.
        hasWan = undefined;
        throw error;
      }
    };
  }, [client]);
  const { value = [], refresh } = usePoll(load, 5000);
  return { regions: value, refresh };
}

export function RegionSwitches({ regions, refresh }: ReturnType<typeof useRegions>) {
  if (regions.length === 0) return null;
  return (
    <div class="foot switches">
      <span>Switch a region off to see a failover.</span>
      {regions.map((state) => (
        <RegionSwitch key={state.region} {...state} refresh={refresh} />
      ))}
    </div>
  );
}

function RegionSwitch({ region, down, refresh }: RegionState & { refresh(): Promise<void> }) {
  const { client } = useServer();
  const { busy, error, run } = useAction();
  const toggle = () => client.request("PUT", `/dev/regions/${region}`, { body: { down: !down } }).then(refresh);
  return (
    <>
      <button
        type="button"
        role="switch"
        aria-checked={!down}
        aria-busy={busy}
        title={places[region].name}
        onClick={() => run(toggle)}
      >
        <i />
        {region}
      </button>
      <Failure error={error} />
    </>
  );
}
