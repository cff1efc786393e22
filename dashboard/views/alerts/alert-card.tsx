import type { AlertDetails } from "../../../client/index.ts";
import { linkTo } from "../../data/route.ts";
import { counted, formatNumber, formatPairs } from "../../format.ts";
import { Ago } from "../../parts/ago.tsx";
import { Confirm } from "../../parts/confirm.tsx";
import { Warnings } from "../../parts/notes.tsx";

const groupsMax = 24;

export function AlertCard({ alert, remove }: { alert: AlertDetails; remove(): Promise<void> }) {
  const { name, firing, firingCount, pendingCount, blind, waiting, muted } = alert;
  const shown = firing.slice(0, groupsMax).map((group) => formatPairs(group) || "the whole result");
  return (
    <article class="card" aria-label={name}>
      <header>
        <h2>{name}</h2>
        {firingCount > 0 && <span class="badge bad">{formatNumber(firingCount)} firing</span>}
        {blind.length > 0 && <span class="badge warn">Cannot see</span>}
        {firingCount + blind.length === 0 && <span class="badge good">Quiet</span>}
        {muted.length > 0 && (
          <span class="badge warn">{muted.some(({ group }) => !group) ? "Muted" : "Partly muted"}</span>
        )}
        {pendingCount > 0 && <span class="badge warn">{formatNumber(pendingCount)} pending</span>}
        <span class="actions">
          <Confirm verb="Delete" subject={name} act={remove} />
        </span>
      </header>
      <div class="padded stack">
        <Rule alert={alert} />
        {shown.length > 0 && (
          <p class="chips muted">
            {shown.map((group) => (
              <bdi key={group} class="chip bad">
                {group}
              </bdi>
            ))}
            {firingCount > shown.length && `and ${formatNumber(firingCount - shown.length)} more`}
          </p>
        )}
        <Warnings warnings={waiting ? [...blind, waiting.reason] : blind} />
      </div>
      <Delivery {...alert} />
    </article>
  );
}

function Rule({ alert }: { alert: AlertDetails }) {
  if ("stream" in alert) {
    return (
      <p>
        When a source of <a href={linkTo("sources", alert.stream)}>{alert.stream}</a> is silent for {alert.silent}
        {alert.where && (
          <>
            , where <code>{alert.where}</code>
          </>
        )}
        .
      </p>
    );
  }
  return (
    <p>
      When <code>{alert.when}</code> in <a href={linkTo("query", alert.query)}>{alert.query}</a>
      {alert.for !== "0s" && `, for ${alert.for}`}
      {alert.clear && (
        <>
          , until <code>{alert.clear}</code>
        </>
      )}
      .{alert.missing === "resolve" && " A group that is absent resolves."}
    </p>
  );
}

function Delivery({ notify, lastDelivery: last, undelivered, abandoned }: AlertDetails) {
  if (notify.length === 0) return <p class="foot">No receiver. Subscribers hear of its changes.</p>;
  return (
    <p class="foot">
      Sends to {notify.map(({ format, url }) => `${new URL(url).host} (${format})`).join(", ")}.{" "}
      {last ? (
        <span class={last.ok ? undefined : "bad"}>
          Last delivery {last.ok ? "succeeded" : "failed"} <Ago time={last.time} /> (
          {last.status ? `HTTP ${last.status}` : last.error}).
        </span>
      ) : (
        "Nothing sent yet."
      )}
      {undelivered > 0 && ` ${counted(undelivered, "message")} waiting.`}
      {abandoned > 0 && ` ${counted(abandoned, "message")} given up.`}
    </p>
  );
}
