import { catalogName, directoryName, incarnationOf } from "../protocol/names.ts";

/** The object that keeps an erased object's counts: its stream's directory, or else the catalog, which is never erased. */
export function usageSuccessorOf(name: string): { role: "directory" | "catalog"; name: string } | undefined {
  if (/\/(?:cell|rendezvous|matcher|scanner)-/.test(name))
    return { role: "directory", name: directoryName(incarnationOf(name)) };
  return /\/(?:operator|gateway|region|directory|purger)\b/.test(name)
    ? { role: "catalog", name: catalogName }
    : undefined;
}
