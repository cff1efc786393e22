import { type Health, readHealth, type StreamHealth } from "../../control/reports/health.ts";
import { type Family, prometheusText, prometheusType, type Sample } from "../../core/export/prometheus.ts";
import type { AlertStatus } from "../../core/protocol/metadata/alerts.ts";
import { callerOf } from "../http/context.ts";
import { Routes } from "../http/routes.ts";

/** One value, or one for each value of a further label. What is not known has no sample, and is never 0. */
type Value = number | Sample[] | null | undefined;

export const metricRoutes = new Routes("Operation");

metricRoutes.add("getMetrics", "GET /metrics", {
  summary: "Metrics for Prometheus",
  replies: { 200: "text/plain" },
  async handle(context) {
    const text = prometheusText(metricFamilies(await readHealth(callerOf(context))));
    return context.body(text, 200, { "content-type": prometheusType });
  },
});

/** No label is a cell's, a source's or a field's, so a stream has the same few series however it grows. */
export function metricFamilies({ counts, streams, alerts }: Health): Family[] {
  const whole = (name: string, help: string, value: number) => family(name, help, [[{}, value]]);
  const byStream = (name: string, help: string, read: (stream: StreamHealth) => Value) =>
    family(
      name,
      help,
      streams.flatMap((stream) => labelled({ stream: stream.name }, read(stream))),
    );
  const byAlert = (name: string, help: string, read: (status: AlertStatus | null) => Value) =>
    family(
      name,
      help,
      alerts.flatMap(({ name: alert, status }) => labelled({ alert }, read(status))),
    );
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
    byStream("readings_lost_total", "Accepted readings that came too late to count.", (of) => of.description?.lost),
    byStream("cells", "Cells in the tree, by kind.", ({ directory, cells }) => {
      const leaf = cells.filter(({ level }) => level === 0).length;
      return directory && split("kind", { leaf, inner: cells.length - leaf });
    }),
    byStream(
      "cells_unreachable",
      "Cells that did not answer, or have been deposed.",
      ({ directory, cells }) => directory && cells.filter(({ load }) => load === null).length,
    ),
    byStream(
      "cells_overloaded",
      "Cells that are refusing readings.",
      ({ directory, cells }) => directory && cells.filter(({ overload }) => overload !== null).length,
    ),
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
    byAlert("alert_up", "1 if the alert's operator answered.", (status) => Number(status !== null)),
    byAlert("alert_firing", "Groups that are firing.", (status) => status?.firingCount),
    byAlert("alert_pending", "Groups whose condition has not yet held for long enough.", (of) => of?.pendingCount),
    byAlert("webhooks_waiting", "Webhooks that wait to be sent.", (status) => status?.undelivered),
    byAlert("webhooks_abandoned_total", "Webhooks that were given up.", (status) => status?.abandoned),
  ];
}

function family(name: string, help: string, samples: Sample[]): Family {
  return { name: `bridgenet_${name}`, type: name.endsWith("_total") ? "counter" : "gauge", help, samples };
}

function labelled(labels: Sample[0], value: Value): Sample[] {
  if (typeof value === "number") return [[labels, value]];
  return (value ?? []).map(([further, number]) => [{ ...labels, ...further }, number]);
}

function split(label: string, values: Record<string, number>): Sample[] {
  return Object.entries(values).map(([key, value]) => [{ [label]: key }, value]);
}
