import { z } from "@hono/zod-openapi";
import { SqlResults, SqlRows } from "../../core/protocol/schemas/archive.ts";
import { Row } from "../../core/protocol/schemas/common.ts";
import { bodyObject, omissible, oneOf, time } from "../http/request-schemas.ts";
import { Routes } from "../http/routes.ts";

const sql = z.string({ error: "must be SQL, as text" });
const format = oneOf(["json", "rows", "csv"]);

const Question = bodyObject({ sql, from: omissible(time), to: omissible(time), format: omissible(format) }).openapi(
  "SqlQuestion",
);
const Answer = z.union([SqlResults, SqlRows, z.array(Row).describe("With format=rows.")]).openapi("SqlAnswer");

export const sqlRoutes = new Routes();

sqlRoutes.add("askSql", "POST /v1/sql", {
  summary: "Ask a question of stored readings or results, once",
  access: "history",
  query: z.object({ format: format.optional() }),
  body: Question,
  replies: { 200: [Answer, "text/csv"] },
  handle() {
    throw new Error("STUB");
  },
});

sqlRoutes.add("askSqlByUrl", "GET /v1/sql", {
  summary: "Ask a question that is given in the URL",
  access: "history",
  query: z.object({ sql, from: time.optional(), to: time.optional(), format: format.optional() }),
  replies: { 200: [Answer, "text/csv"] },
  handle() {
    throw new Error("STUB");
  },
});
