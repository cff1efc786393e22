import { z } from "@hono/zod-openapi";
import { answerText, askSql } from "../../control/archive/sql/ask.ts";
import { SqlResults, SqlRows } from "../../core/protocol/schemas/archive.ts";
import { Row } from "../../core/protocol/schemas/common.ts";
import { credentialOf } from "../http/auth/access.ts";
import { callerOf, type EdgeContext } from "../http/context.ts";
import { bodyObject, omissible, oneOf, time } from "../http/request-schemas.ts";
import { Routes, rawJson } from "../http/routes.ts";
import { addWarnings, fileHeaders } from "./download.ts";

const sql = z.string({ error: "must be SQL, as text" });
const format = oneOf(["json", "rows", "csv"]);

const Question = bodyObject({ sql, from: omissible(time), to: omissible(time), format: omissible(format) }).openapi(
  "SqlQuestion",
);
type Asked = z.output<typeof Question>;
const Answer = z.union([SqlResults, SqlRows, z.array(Row).describe("With format=rows.")]).openapi("SqlAnswer");

export const sqlRoutes = new Routes();

sqlRoutes.add("askSql", "POST /v1/sql", {
  summary: "Ask a question of stored readings or results, once",
  access: "history",
  query: z.object({ format: format.optional() }),
  body: Question,
  replies: { 200: [Answer, "text/csv"] },
  async handle(context, input) {
    const body = await input.body();
    return answer(context, { ...body, format: body.format ?? input.parameters().format });
  },
});

sqlRoutes.add("askSqlByUrl", "GET /v1/sql", {
  summary: "Ask a question that is given in the URL",
  access: "history",
  query: z.object({ sql, from: time.optional(), to: time.optional(), format: format.optional() }),
  replies: { 200: [Answer, "text/csv"] },
  handle: (context, input) => answer(context, input.parameters()),
});

async function answer(context: EdgeContext, { format = "json", ...question }: Partial<Asked> & Pick<Asked, "sql">) {
  const found = await askSql(callerOf(context), question, credentialOf(context));
  const text = answerText(found, format);
  if (format !== "json") addWarnings(context, found.warnings);
  if (format === "csv") return context.body(text, 200, fileHeaders("answer", format));
  return rawJson<z.output<typeof Answer>>(context, text);
}
