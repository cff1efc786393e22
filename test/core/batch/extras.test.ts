import { expect, test } from "vitest";
import { Batch } from "../../../core/batch/batch.ts";
import { BY_KEY } from "../../../core/batch/layout.ts";
import { narrow, widen } from "../../../core/batch/narrow.ts";
import { selectRows } from "../../../core/batch/select.ts";
import { decodeReadings } from "../../../core/formats/decode.ts";

function batchFrom(body, dedupe = true) {
  const decoded = decodeReadings(Buffer.from(body), { nowMs: 0, requestKey: "", dedupe });
  if (!decoded.ok) throw new Error(decoded.message);
  return new Batch(decoded.parts[0]!.bytes);
}

const extrasOf = ({ bytes, sections: { nanoseconds, repeats } }) => ({
  version: bytes[0],
  ...(nanoseconds && { nanoseconds: [...nanoseconds] }),
  ...(repeats && { repeats: [...repeats] }),
});

const mixed = "m v=1 1700000000000000007\nm v=1 1700000000000001000\nm v=1 1700000000000001000\n";

test("whole microseconds and stamped readings need no optional section", () => {
  expect(extrasOf(batchFrom("m v=1 1700000000000001000\nm v=1\nm v=1"))).toEqual({ version: 1 });
});

test("a batch says which rows are identified by key although they have a time", () => {
  expect(extrasOf(batchFrom("m v=1 1700000000000000000", false))).toEqual({ version: 2, repeats: [BY_KEY] });
});

test("selected rows keep the sections that they need", () => {
  const selected = (...rows) => extrasOf(new Batch(selectRows(batchFrom(mixed), Uint16Array.from(rows))));
  expect(selected(0, 2)).toEqual({ version: 2, nanoseconds: [7, 1000], repeats: [0, 1] });
  expect(selected(2)).toEqual({ version: 2, repeats: [1] });
  expect(selected(1)).toEqual({ version: 1 });
});

test("narrowing keeps them", () => {
  const batch = batchFrom(mixed.repeat(10));
  const { pieces, ...packing } = narrow(batch);
  expect(packing.lanes).toContainEqual([0, 1, 1]);
  expect(widen(new Uint8Array(Buffer.concat(pieces)), packing, batch.count).bytes).toEqual(batch.bytes);
});

// Batches outlive a release. If this fails, add a format version: do not change these bytes.
test("version 2 is version 1 with its flags and sections", () => {
  const hex = Buffer.from(batchFrom(mixed).bytes).toString("hex");
  expect(hex.slice(0, 8)).toBe("02000300");
  expect(hex.slice(-48)).toBe("07000000e8030000e8030000" + "000000000000000001000000");
});
