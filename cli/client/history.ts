import type { Result } from "../../core/protocol/result.ts";
import type { Api } from "./api.ts";

/** A query's closed results, oldest first, a page at a time. */
export async function* history(
  api: Api,
  queryPath: string,
  { from = "", to = "" }: { from?: string; to?: string } = {},
): AsyncGenerator<Result[]> {
  for (let after: string | null = ""; after !== null; ) {
    const search = new URLSearchParams({ from, to, after });
    const page: { results: Result[]; next: string | null } = await api.request("GET", `${queryPath}/results?${search}`);
    yield page.results;
    after = page.next;
  }
}
