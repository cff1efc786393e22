import { readQueryEntry } from "../../cluster/registers/client.ts";
import { type Lineage, traceLineage } from "../../core/alerts/lineage.ts";
import type { ResultRule } from "../../core/protocol/metadata/alerts.ts";
import type { QueryEntry } from "../../core/protocol/metadata/directory.ts";
import { fanOut } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";

/** A query and all that it reads, directly or not, by name. */
export async function readDefinitions(caller: Caller, query: string): Promise<Map<string, QueryEntry>> {
  const definitions = new Map<string, QueryEntry>();
  for (let names = [query]; names.length > 0; ) {
    const entries = (await fanOut(names, (name) => readQueryEntry(caller, name))).filter((entry) => entry !== null);
    for (const entry of entries) definitions.set(entry.name, entry);
    const inputs = entries.flatMap((entry) => entry.inputs.map(({ name }) => name));
    names = [...new Set(inputs)].filter((name) => !definitions.has(name));
  }
  return definitions;
}

export async function readLineage(caller: Caller, rule: ResultRule): Promise<Lineage> {
  return traceLineage(rule, await readDefinitions(caller, rule.query.name));
}
