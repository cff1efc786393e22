/*
 * A query is saved with its stream's `timezone` and `maxGap` written into its SQL. The zone then stays, since moving it
 * would move every window. The gap follows the stream's, by new versions.
 */

import { readDirectory } from "../../cluster/directory/client.ts";
import { readQueryEntry } from "../../cluster/registers/client.ts";
import type { QueryEntry } from "../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../core/protocol/metadata/settings.ts";
import { compile } from "../../core/sql/compile.ts";
import { defaultMaxGapMs } from "../../core/sql/parse/statement.ts";
import type { Caller } from "../../runtime/port.ts";
import { storeNextVersion } from "./definitions.ts";
import { reconcileQuery } from "./installation.ts";
import { clausesOf, textOf, textsOf } from "./plans.ts";

export function followsMaxGap(entry: QueryEntry): boolean {
  const { holds, maxGapMs } = clausesOf(textOf(entry));
  return entry.stream !== null && holds && maxGapMs === undefined;
}

/**
 * Gives a query its stream's `maxGap`, if it follows that, and returns it as it then is. Call it after storing either
 * of the two: of concurrent requests, the last to store sees the other's change.
 */
export async function followMaxGap(
  caller: Caller,
  first: QueryEntry,
): Promise<{ entry: QueryEntry; warnings: string[] }> {
  let entry = first;
  while (followsMaxGap(entry)) {
    const directory = await readDirectory(caller, entry.stream!.incarnation);
    if (!directory) break;
    const { maxGapMs } = tuningOf(directory.settings);
    const { timezone = "UTC", maxGapMs: inForceMs = defaultMaxGapMs } = clausesOf(entry.sql);
    if (maxGapMs === inForceMs) break;

    const texts = textsOf(textOf(entry), { timezone, maxGapMs });
    const compiled = compile(texts.sql);
    if (!compiled.ok)
      return { entry, warnings: [`Query ${entry.name} cannot take its stream's maxGap. ${compiled.message}`] };
    const stored = await storeNextVersion(caller, entry, { ...entry, ...texts });
    if (stored) await reconcileQuery(caller, stored);
    const current = stored ?? (await readQueryEntry(caller, entry.name));
    if (current?.incarnation !== entry.incarnation) break;
    entry = current;
  }
  return { entry, warnings: [] };
}
