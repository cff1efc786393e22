import type { SqlOptions } from "../../client/index.ts";
import { apiOf, type Options } from "../api.ts";
import { incompleteError, rethrowWithCaret } from "../errors.ts";
import { answerCsv, answerLines, answerValues, rowsOf, warningsOf } from "../output/answer.ts";
import { print, printBytes, printJson, printStderr, warn } from "../output/terminal.ts";

export async function askSql(sql: string, options: Options & SqlOptions & { csv?: boolean }): Promise<void> {
  const { from, to, json, csv } = options;
  const answer = await apiOf(options).sql(sql, { from, to }).catch(rethrowWithCaret(sql));
  if (json) await printJson(answerValues(answer));
  else if (csv) await printBytes(answerCsv(answer));
  else await print(answerLines(answer));
  warn(warningsOf(answer));
  if (!answer.complete) throw incompleteError();
  if (rowsOf(answer).length === 0 && !json) printStderr("The query gave no rows.");
}
