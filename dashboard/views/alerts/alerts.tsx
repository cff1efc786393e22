import { useCallback, useState } from "preact/hooks";
import type { CallOptions } from "../../../client/index.ts";
import { useServer } from "../../data/server.ts";
import { usePoll } from "../../data/use-poll.ts";
import { Curl } from "../../parts/curl.tsx";
import { Empty, Loading, Warnings } from "../../parts/notes.tsx";
import { NoStream } from "../../parts/stream-page.tsx";
import { AlertCard } from "./alert-card.tsx";
import { AlertForm, type SavedAlert } from "./alert-form.tsx";

export function Alerts() {
  const { client, streams } = useServer();
  const [isAdding, setAdding] = useState(false);
  const [made, setMade] = useState<SavedAlert>();
  const load = useCallback(
    async (options: CallOptions) => {
      const rules = await client.alerts.list(options);
      const alerts = await Promise.all(rules.map(({ name }) => client.alerts.get(name, options)));
      return alerts.sort((left, right) => Math.sign(right.firingCount) - Math.sign(left.firingCount));
    },
    [client],
  );
  const { value: alerts, refresh } = usePoll(load, 5000);
  const onMade = async (alert: SavedAlert) => {
    await refresh();
    setMade(alert);
    setAdding(false);
  };
  const remove = async (name: string) => {
    await client.alerts.delete(name);
    setMade(undefined);
    await refresh();
  };

  return (
    <>
      <div class="heading">
        <h1>Alerts</h1>
        {streams.length > 0 && (
          <button
            type="button"
            class={isAdding ? "end" : "primary end"}
            aria-expanded={isAdding}
            onClick={() => setAdding(!isAdding)}
          >
            {isAdding ? "Cancel" : "New alert"}
          </button>
        )}
      </div>
      {isAdding && <AlertForm taken={alerts?.map(({ name }) => name) ?? []} onMade={onMade} />}
      {made?.webhook && (
        <p class="note" role="status">
          The webhooks of {made.name} are signed with <code>{made.secret}</code>. Keep it: it is not shown again.
        </p>
      )}
      <Warnings warnings={made?.warnings ?? []} />
      {!alerts && <Loading />}
      {alerts?.map((alert) => (
        <AlertCard key={alert.name} alert={alert} remove={() => remove(alert.name)} />
      ))}
      {alerts?.length === 0 && !isAdding && (streams[0] ? <NoAlerts stream={streams[0].name} /> : <NoStream />)}
    </>
  );
}

function NoAlerts({ stream }: { stream: string }) {
  return (
    <div class="card">
      <Empty title="No alerts yet">
        <p>An alert watches a saved query's results, or a stream for sensors that fall silent.</p>
        <Curl method="PUT" path="/v1/alerts/quiet" body={`{"stream": "${stream}", "silent": "15m"}`} />
      </Empty>
    </div>
  );
}
