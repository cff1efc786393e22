import type { Host } from "./regions.ts";

/** What users may call a stream or a query. */
export const namePattern = /^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$/;

/*
 * An object's name is `owner/role@host`. The owner is an incarnation: a random id that a stream or query gets when it
 * is created, so that a name is never used again after a delete. The host is there so that every caller gives the
 * platform the same location hint.
 */

const registerHost: Host = "enam";

export const catalogName = `deployment/catalog@${registerHost}`;
export const directoryName = (incarnation: string) => `${incarnation}/directory@${registerHost}`;
export const rendezvousName = (incarnation: string, host: Host) => `${incarnation}/rendezvous-1@${host}`;
export const cellName = (incarnation: string, { id, host }: { id: number; host: Host }) =>
  `${incarnation}/cell-${id}@${host}`;
export const operatorName = (incarnation: string, host: Host) => `${incarnation}/operator@${host}`;
export const matcherName = (incarnation: string, { id, host }: { id: number; host: Host }) =>
  `${incarnation}/matcher-${id}@${host}`;
export const regionName = (host: Host) => `deployment/region@${host}`;
export const gatewayName = ({ id, host }: { id: number; host: Host }) => `deployment/gateway-${id}@${host}`;

export function incarnationOf(objectName: string): string {
  return objectName.slice(0, objectName.indexOf("/"));
}

/** Of a cell, a matcher or a gateway. */
export function idOf(objectName: string): number {
  return Number.parseInt(objectName.slice(objectName.lastIndexOf("-") + 1), 10);
}

export function hostIn(objectName: string): Host | undefined {
  return objectName.split("@")[1] as Host | undefined;
}
