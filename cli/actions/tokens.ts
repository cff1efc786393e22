import type { Grant, Token } from "../../client/index.ts";
import { apiOf, inPages, type Options } from "../api.ts";
import { rethrowWithCaret, UsageError } from "../errors.ts";
import { table } from "../output/table.ts";
import { print, printJson, printStderr } from "../output/terminal.ts";

/** Only the token goes to standard output, so that a shell can capture it. */
export async function createToken(name: string | undefined, options: Options & Grant): Promise<void> {
  const { write, read, history, queries, source, where, region, expiresIn } = options;
  if (!write && !read && !history && !queries)
    throw new UsageError("Give --write, --read, --history or --queries, or it would open nothing.");
  const grant = { name, write, read, history, queries, source, where, region, expiresIn };
  const made = await apiOf(options).tokens.create(grant).catch(rethrowWithCaret(where));
  if (options.json) return printJson([made]);
  await print([made.token]);
  printStderr(`It cannot be shown again. To end it: bridgenet token revoke ${made.id}`);
}

export async function listTokens(options: Options): Promise<void> {
  let hasTokens = false;
  for await (const tokens of inPages(apiOf(options).tokens.each())) {
    await (options.json ? printJson(tokens) : print(tableOf(tokens)));
    hasTokens = true;
  }
  if (!hasTokens && !options.json) printStderr("No tokens are in force. `bridgenet token create` makes one.");
}

export async function revokeToken(id: string, options: Options): Promise<void> {
  // A token given by mistake must not end up in a URL.
  if (!/^[0-9a-f]{24}$/.test(id)) throw new UsageError("Give the token's id, as `bridgenet token list` shows it.");
  await apiOf(options).tokens.revoke(id);
  if (options.json) return printJson([{ id, revoked: true }]);
  printStderr(`Revoked ${id}. It stops working within 30 seconds.`);
}

function tableOf(tokens: Token[]): string[] {
  const rows = tokens.map(({ id, name, write, read, history, queries, source, where, region, expiresAt }) =>
    [
      id,
      name,
      write.join(),
      read.join(),
      history.join(),
      queries.join(),
      source,
      where,
      region,
      expiresAt ?? "never",
    ].map((cell) => cell || "-"),
  );
  return table(["id", "name", "write", "read", "history", "queries", "source", "where", "region", "expires"], rows);
}
