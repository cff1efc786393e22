import { allOf, anyOf, type Box, everything, within } from "./boxes.ts";
import { after, leastValue, range, type Span } from "./spans.ts";

/** A little under the true figure, so that a radius errs on the wide side. */
const kmPerDegree = 111.19;
/** Edges move outwards to these steps, which absorbs rounding and keeps the stored numbers short. */
const stepsPerDegree = 10_000;

export interface Circle {
  latitudeField: string;
  longitudeField: string;
  latitude: number;
  longitude: number;
  radiusKm: number;
}

/**
 * Holds every reading within the circle. DISTANCE_KM takes any number as an angle, so a reading beyond ±90° or ±180°
 * may turn out to lie anywhere: the cover holds those too.
 */
export function coverOfCircle({ latitudeField, longitudeField, latitude, longitude, radiusKm }: Circle): Box[] {
  const radius = Math.max(radiusKm, 0) / kmPerDegree + 1 / stepsPerDegree;
  if (Math.abs(latitude) > 90 || Math.abs(longitude) > 360 || radius >= 180) return everything();
  const sides = [within(latitudeField, around(latitude, radius))];
  const holdsPole = Math.abs(latitude) + radius >= 90;
  if (!holdsPole) {
    const perDegree = Math.PI / 180;
    const sine = Math.min(Math.sin(radius * perDegree) / Math.cos(latitude * perDegree), 1);
    const turns = [-360, 0, 360].flatMap((turn) => around(longitude + turn, Math.asin(sine) / perDegree));
    sides.push(within(longitudeField, [...turns, ...beyond(180)]));
  }
  return anyOf([allOf(sides), within(latitudeField, beyond(90))]);
}

function around(middle: number, reach: number): Span[] {
  const from = Math.floor((middle - reach) * stepsPerDegree);
  const to = Math.floor((middle + reach) * stepsPerDegree) + 1;
  return range(from / stepsPerDegree, to / stepsPerDegree);
}

function beyond(degrees: number): Span[] {
  return [...range(leastValue, -degrees), ...range(after(degrees), "")];
}
