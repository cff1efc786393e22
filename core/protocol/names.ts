import type { Host } from "./regions.ts";

/** What users may call a stream or a query. */
export const namePattern = /^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$/;
export const nameRule = "1 to 64 letters, digits, _, . and -, not starting with . or -";

/*
 * An object's name is `owner/role@host`. The owner is an incarnation: a random id that a stream or query gets when it
 * is created, so that a name is never used again after a delete. The host is there so that every caller gives the
 * platform the same location hint.
 */

/** Where a register has its copies, in the order that they are asked. It goes by the name of the first. */
export const registerHosts: readonly Host[] = ["enam", "wnam", "weur"];
export const copyName = (register: string, copy: number) => `${register.split("@")[0]}@${registerHosts[copy]}`;

export const catalogName = `deployment/catalog@${registerHosts[0]}`;
/** Volumes of the catalog that hold operators' seats, and alerts. */
export const locationsName = `deployment/seats@${registerHosts[0]}`;
export const alertsName = `deployment/alerts@${registerHosts[0]}`;
/** A volume of its own, so that tokens take no room from names and are not read with them. */
export const tokensName = `deployment/tokens@${registerHosts[0]}`;
export const directoryName = (incarnation: string) => `${incarnation}/directory@${registerHosts[0]}`;
export const rendezvousName = (incarnation: string, { id, host }: { id: number; host: Host }) =>
  `${incarnation}/rendezvous-${id}@${host}`;
export const cellName = (incarnation: string, { id, host }: { id: number; host: Host }) =>
  `${incarnation}/cell-${id}@${host}`;
/** One that has moved has a `suffix`, so that it can come back to a host. */
export const operatorName = (incarnation: string, host: Host, suffix = "") =>
  `${incarnation}/operator${suffix}@${host}`;
export const matcherName = (incarnation: string, { id, host }: { id: number; host: Host }) =>
  `${incarnation}/matcher-${id}@${host}`;
export const regionName = (host: Host) => `deployment/region@${host}`;
export const gatewayName = ({ id, host }: { id: number; host: Host }) => `deployment/gateway-${id}@${host}`;

export function incarnationOf(objectName: string): string {
  return objectName.slice(0, objectName.indexOf("/"));
}

/** Of any object that has one. */
export function idOf(objectName: string): number {
  return Number.parseInt(objectName.slice(objectName.lastIndexOf("-") + 1), 10);
}

export function hostIn(objectName: string): Host | undefined {
  return objectName.split("@")[1] as Host | undefined;
}
