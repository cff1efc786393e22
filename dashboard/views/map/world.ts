/* The land is Natural Earth's, which is in the public domain, as packaged in world-atlas. */
import { geoCircle, geoNaturalEarth1, geoPath } from "d3-geo";
import { feature } from "topojson-client";
import atlas from "world-atlas/land-110m.json";
import type { Point } from "./layout.ts";

const topology = atlas as unknown as Parameters<typeof feature>[0];
const land = feature(topology, topology.objects.land!);

/** The inhabited world, drawn `width` pixels across. */
export function worldOf(width: number) {
  const height = Math.round(width * (width < 600 ? 0.56 : 0.46));
  const projection = geoNaturalEarth1()
    .rotate([-11, 0])
    .center([0, 14])
    .scale(width * (width < 600 ? 0.212 : 0.192))
    .translate([width / 2, height / 2]);
  const path = geoPath(projection).digits(1);
  return {
    height,
    sea: path({ type: "Sphere" }) ?? "",
    land: path(land) ?? "",
    project: (place: Point) => projection(place)!,
    /** The half that is dark when the sun is over that point of the equator. */
    night: (sunLongitude: number) => path(geoCircle().center([sunLongitude + 180, 0])()) ?? "",
  };
}

export type World = ReturnType<typeof worldOf>;
