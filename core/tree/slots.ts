import { hashText } from "../protocol/hash.ts";
import { type Region, regions } from "../protocol/regions.ts";

/** A slot is a region and one of this many buckets of sources: the unit of routing, clustering and handover. */
export const bucketCount = 1024;
export const slotCount = regions.length * bucketCount;

/** The leaf that owns each slot. Each region has one id for all its buckets, or an id for each bucket. */
export type Owners = (number | number[])[];

export function bucketOf(source: string): number {
  return hashText(source) % bucketCount;
}

export function slotOf(region: Region, bucket: number): number {
  return regions.indexOf(region) * bucketCount + bucket;
}

export function regionOf(slot: number): Region {
  return regions[Math.floor(slot / bucketCount)]!;
}

export function ownerOf(owners: Owners, slot: number): number {
  const ofRegion = owners[Math.floor(slot / bucketCount)]!;
  return typeof ofRegion === "number" ? ofRegion : ofRegion[slot % bucketCount]!;
}

export function ownsAny(owners: Owners, leaf: number): boolean {
  return owners.some((ofRegion) => (typeof ofRegion === "number" ? ofRegion === leaf : ofRegion.includes(leaf)));
}

export function slotsOf(owners: Owners, leaf: number): number[] {
  const slots: number[] = [];
  for (let slot = 0; slot < slotCount; slot++) if (ownerOf(owners, slot) === leaf) slots.push(slot);
  return slots;
}

export function reassign(owners: Owners, slots: readonly number[], leaf: number): Owners {
  const all = Array.from({ length: slotCount }, (_, slot) => ownerOf(owners, slot));
  for (const slot of slots) all[slot] = leaf;
  return regions.map((_, index) => {
    const ofRegion = all.slice(index * bucketCount, (index + 1) * bucketCount);
    return ofRegion.every((owner) => owner === ofRegion[0]) ? ofRegion[0]! : ofRegion;
  });
}
