import { useState } from "preact/hooks";
import type { Alert, AlertRule } from "../../../client/index.ts";
import { useServer } from "../../data/server.ts";
import { useAction } from "../../data/use-action.ts";
import { NameInput } from "../../parts/name-input.tsx";
import { Failure } from "../../parts/notes.tsx";

export type SavedAlert = Alert & { secret: string; warnings: string[] };

export function AlertForm({ taken, onMade }: { taken: string[]; onMade(alert: SavedAlert): Promise<void> }) {
  const { client, streams, queries } = useServer();
  const [name, setName] = useState("");
  /** Streams and queries share one set of names, so this also says which kind of alert it is. */
  const [subject, setSubject] = useState((queries[0] ?? streams[0])?.name ?? "");
  const onResults = queries.some((query) => query.name === subject);
  const { busy, error, run } = useAction();

  const submit = async (form: FormData) => {
    const given = (key: string) => String(form.get(key)).trim() || undefined;
    const rule: AlertRule = onResults
      ? { query: subject, when: given("when") ?? "", for: given("for") }
      : { stream: subject, silent: given("silent") ?? "" };
    await onMade(await client.alerts.put(name, { ...rule, webhook: given("webhook") }));
  };
  return (
    <form
      class="card padded form"
      aria-label="New alert"
      onSubmit={(event) => {
        event.preventDefault();
        const form = new FormData(event.currentTarget);
        void run(() => submit(form));
      }}
    >
      <NameInput label="Name" class="field" value={name} onInput={setName} />
      <label class="field">
        Watch
        <select value={subject} onChange={(event) => setSubject(event.currentTarget.value)}>
          {queries.map((query) => (
            <option key={query.name} value={query.name}>
              Results of {query.name}
            </option>
          ))}
          {streams.map((stream) => (
            <option key={stream.name} value={stream.name}>
              Silent sources of {stream.name}
            </option>
          ))}
        </select>
      </label>
      {onResults ? (
        <>
          <label key="when" class="field">
            When
            <input name="when" required placeholder="mean > -15" spellcheck={false} autocapitalize="off" />
          </label>
          <label key="for" class="field">
            For at least (optional)
            <input name="for" placeholder="1m" autocapitalize="off" />
          </label>
        </>
      ) : (
        <label key="silent" class="field">
          Silent for
          <input name="silent" required defaultValue="15m" autocapitalize="off" />
        </label>
      )}
      <label class="field wide">
        Webhook (optional)
        <input name="webhook" type="url" placeholder="https://example.com/hook" />
      </label>
      <div class="wide stack">
        <Failure error={error} />
        <p>
          <button type="submit" class="primary" aria-busy={busy}>
            {taken.includes(name) ? `Replace ${name}` : "Create alert"}
          </button>
        </p>
      </div>
    </form>
  );
}
