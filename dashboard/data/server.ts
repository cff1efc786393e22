import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Bridgenet, Query, Stream } from "../../client/index.ts";

/** What every view shares. */
export interface Server {
  client: Bridgenet;
  token: string;
  streams: Stream[];
  queries: Query[];
  /** Reads the lists of streams and queries again, after a change. */
  reload(): Promise<void>;
}

export const ServerContext = createContext<Server | null>(null);

export function useServer(): Server {
  return useContext(ServerContext)!;
}
