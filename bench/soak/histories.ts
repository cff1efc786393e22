import type { Bridgenet, Result } from "../../client/node.ts";

/** A copy of some queries' results, which the server keeps only for `retention`. Read more often than that. */
export class Histories {
  readonly #client: Bridgenet;
  /** The last revision seen, by query and then by the window's start. */
  readonly #results: Map<string, Map<string, Result<unknown>>>;

  constructor(client: Bridgenet, queries: string[]) {
    this.#client = client;
    this.#results = new Map(queries.map((query) => [query, new Map()]));
  }

  async read(): Promise<void> {
    for (const [query, byStart] of this.#results)
      for await (const result of this.#client.queries.results(query)) byStart.set(result.start, result);
  }

  of<Row>(query: string): Result<Row>[] {
    return [...this.#results.get(query)!.values()] as Result<Row>[];
  }
}
