import { TEXT } from "../../batch/layout.ts";
import { limits } from "../../protocol/limits.ts";
import { Assembler } from "../assemble/assembler.ts";
import { Field, FieldRoles } from "../assemble/fields.ts";
import { unreadable } from "../faults.ts";
import type { Decoded, DecodeOptions } from "../types.ts";
import { PointReader } from "./reader.ts";
import { badLine, lineSyntaxFault } from "./syntax-errors.ts";

/** Reads InfluxDB line protocol. A tag or field gives the time only if `timeField` names it. */
export function decodeLines(bytes: Uint8Array, options: DecodeOptions): Decoded {
  const { timeField, timestampUnitSeconds } = options;
  const assembler = new Assembler({ ...options, timeField: timeField ?? false });
  // Not one of the assembler's own fields, since a line may have a tag or field called `time` as well.
  const time = new Field("time", new FieldRoles({ ...options, timeField: "time" }));
  time.type = TEXT;
  const reader = new PointReader(bytes, assembler);
  const { timestamp } = reader;
  let explained = 0;

  while (!assembler.refusal && reader.next()) {
    assembler.begin(reader.line);
    reader.read();
    const { error } = reader;
    if (error === undefined) {
      if (timestamp.length > 0 && timeField !== false && !reader.hasTimeField) {
        if (timestampUnitSeconds) time.text.write(`${Number(timestamp.toString()) * timestampUnitSeconds}`);
        else time.text.point(bytes, timestamp.start, timestamp.end);
        assembler.put(time);
      }
      assembler.accept();
    } else if (typeof error !== "string") assembler.reject(error);
    else assembler.reject(explained++ < limits.problemsMax ? lineSyntaxFault(error, bytes, reader.errorAt) : badLine);
  }
  const decoded = assembler.finish();
  const problem = options.allOrNone && decoded.ok ? decoded.problems[0] : undefined;
  return problem ? unreadable(problem.code, `No point was taken; line ${problem.line}: ${problem.message}`) : decoded;
}
