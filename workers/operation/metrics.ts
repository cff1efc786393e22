import { type Health, readHealth, type StreamHealth } from "../../control/reports/health.ts";
import { type Family, prometheusText, prometheusType, type Sample } from "../../core/export/prometheus.ts";
import { callerOf } from "../http/context.ts";
import { Routes } from "../http/routes.ts";

/** One value, or one for each value of a further label. What is not known has no sample, and is never 0. */
type Value = number | Sample[] | null | undefined;

export const metricRoutes = new Routes();

metricRoutes.add("getMetrics", "GET /metrics", {
  summary: "Metrics for Prometheus",
  replies: { 200: "text/plain" },
  async handle(context) {
    const text = prometheusText(metricFamilies(await readHealth(callerOf(context))));
    return context.body(text, 200, { "content-type": prometheusType });
  },
});

/** Cells, sources and fields are never labels, so a stream has the same few series however it grows. */
export function metricFamilies({ counts, streams, alerts }: Health): Family[] {
  const whole = (name: string, help: string, value: number) => family(name, help, [[{}, value]]);
  const byStream = familiesBy("stream", streams);
  const byAlert = familiesBy("alert", alerts);
  const byCells = (name: string, help: string, counted: (cell: StreamHealth["cells"][number]) => boolean) =>
    byStream(name, help, ({ directory, cells }) => directory && cells.filter(counted).length);
  return [
    whole("streams", "Streams in the deployment.", counts.streams),
    whole("queries", "Named queries in the deployment.", counts.queries),
    whole("alerts", "Alerts in the deployment.", counts.alerts),
    byStream("stream_up", "1 if the stream's rendezvous answered.", ({ description }) => Number(description !== null)),
    byStream(
      "readings_total",
      "Readings that have reached the rendezvous, by outcome.",
      ({ description }) => description && split("outcome", { ...description.tally.counts }),
    ),

    byStream("archive_readings", "Readings in the stream's files.", (of) => of.description?.archive.readings),
    byStream("archive_bytes", "The size of the stream's files.", (of) => of.description?.archive.bytes),
    byStream("archive_files", "The stream's files in the bucket, by form.", ({ description }) => {
      const { files = 0, uncompacted = 0 } = description?.archive ?? {};
      return description && split("form", { log: uncompacted, parquet: files - uncompacted });
    }),
    byStream("cells", "Cells in the tree, by kind.", ({ directory, cells }) => {
      const leaf = cells.filter(({ level }) => level === 0).length;
      return directory && split("kind", { leaf, inner: cells.length - leaf });
    }),
    byCells("cells_unreachable", "Cells that did not answer, or have been deposed.", ({ load }) => load === null),
    byCells("cells_overloaded", "Cells that are refusing readings.", ({ overload }) => overload !== null),
    byStream("cell_load_max", "The load of the busiest cell, as a share of its capacity.", ({ cells }) => {
      const loads = cells.flatMap(({ load }) => load ?? []);
      return loads.length > 0 ? Math.max(...loads) : null;
    }),
    byStream("replicas", "Replicas of the rendezvous.", ({ directory }) => directory?.succession.replicas.length),
    byStream(
      "replicas_in_sync",
      "Replicas of the rendezvous that could take over.",
      ({ directory }) => directory?.succession.replicas.filter(({ inSync }) => inSync).length,
    ),
    byStream("stream_queries", "Named and ad-hoc queries over the stream.", (of) => of.directory?.queries.length),
    byAlert("alert_up", "1 if the alert's operator answered.", ({ status }) => Number(status !== null)),
    byAlert(
      "alert_blind",
      "1 if the alert cannot see all that it should.",
      ({ status }) => status && Number(status.blind.length > 0),
    ),
    byAlert("alert_firing", "Groups that are firing.", ({ status }) => status?.firingCount),
    byAlert(
      "alert_pending",
      "Groups whose condition has not yet held for long enough.",
      ({ status }) => status?.pendingCount,
    ),
    byAlert("webhooks_waiting", "Webhooks that wait to be sent.", ({ status }) => status?.undelivered),
    byAlert("webhooks_abandoned_total", "Webhooks that were given up.", ({ status }) => status?.abandoned),
  ];
}

function family(name: string, help: string, samples: Sample[]): Family {
  return { name: `bridgenet_${name}`, type: name.endsWith("_total") ? "counter" : "gauge", help, samples };
}

/** Makes families that have samples for each of `items`, with the item's name as `label`. */
function familiesBy<Item extends { name: string }>(label: string, items: readonly Item[]) {
  return (name: string, help: string, read: (item: Item) => Value) => {
    const samples = items.flatMap((item) => {
      const value = read(item) ?? [];
      const values: Sample[] = typeof value === "number" ? [[{}, value]] : value;
      return values.map(([further, number]): Sample => [{ [label]: item.name, ...further }, number]);
    });
    return family(name, help, samples);
  };
}

function split(label: string, values: Record<string, number>): Sample[] {
  return Object.entries(values).map(([key, value]) => [{ [label]: key }, value]);
}
