import { readDirectory } from "../../../cluster/directory/client.ts";
import { Failure } from "../../../cluster/errors.ts";
import { describeArchive } from "../../../control/archive/missing.ts";
import { View } from "../../../control/archive/view.ts";
import type { TimeSpan } from "../../../core/archive/spans.ts";
import { gapPage, type PageRequest } from "./past.ts";

const unreached = "Some of the stream's stored readings cannot be reached just now, and may be left out.";

/** Opens a scan with what is left of a subscription's budget. `gaps` says what it lacks, and is to be sent first. */
export async function openStored(request: PageRequest, span: TimeSpan) {
  const { caller, view, credential, past } = request;
  const directory = await readDirectory(caller, view.incarnation);
  if (!directory) throw new Failure(404, "stream_deleted", "The stream has been deleted.");
  const reader = { caller, directory, credential };
  const [stored, { missing }] = await Promise.all([View.open(reader, span, past.scanned), describeArchive(reader)]);
  const reasons = [...(request.after === "" ? missing.warnings(span) : []), ...(stored.complete ? [] : [unreached])];
  return { reader, stored, missing, gaps: reasons.map((reason) => gapPage(view.topic, reason)) };
}
