import { expect } from "vitest";
import { Batch } from "../../../core/batch/batch.ts";
import { decodeReadings } from "../../../core/formats/decode.ts";
import { identitiesOf, readingsOf } from "../../support/batches.ts";

export const nowMs = Date.UTC(2026, 0, 1);

export function decode(body, options = {}) {
  const bytes = typeof body === "string" ? new TextEncoder().encode(body) : body;
  return decodeReadings(bytes, { nowMs, requestKey: "key", dedupe: true, ...options });
}

/** Decodes a body that must be readable, and unpacks its batches. */
export function read(body, options = {}) {
  const decoded = decode(body, options);
  if (!decoded.ok) throw new Error(`Refused as ${decoded.code}: ${decoded.message}`);
  const batches = decoded.parts.map(({ bytes }) => new Batch(bytes));
  return {
    ...decoded,
    batches,
    readings: batches.flatMap(readingsOf),
    identities: batches.flatMap(identitiesOf),
    indexes: decoded.parts.flatMap(({ indexes }) => [...indexes]),
    lines: decoded.parts.flatMap(({ lines }) => [...lines]),
    codes: decoded.problems.map(({ code }) => code),
  };
}

/** The readings of a body in which none may be rejected. */
export function readings(body, options = {}) {
  const result = read(body, options);
  expect(result.problems).toEqual([]);
  return result.readings;
}

/** The same, without source and time. */
export function fields(body, options = {}) {
  return readings(body, options).map(({ source: _source, time: _time, ...rest }) => rest);
}

export function ndjson(objects) {
  return objects.map((object) => JSON.stringify(object)).join("\n");
}
