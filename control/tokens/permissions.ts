import { Failure, forbidden, outOfScope } from "../../cluster/errors.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Credential } from "../../core/protocol/metadata/tokens.ts";
import { checkDurations } from "../../core/sql/admission.ts";
import { inputsOf } from "../../core/sql/compile.ts";
import { applyFenceToSql } from "../../core/sql/fence.ts";
import type { Plan } from "../../core/sql/plan/plan.ts";
import { orFailure, planOf } from "../queries/plans.ts";

/** Throws unless an issued token may subscribe with this SQL. The plan is that of the text alone, with no fence. */
export function permittedPlan(sql: string, credential: Credential, scope: "read" | "history"): Plan {
  if (orFailure(inputsOf(sql)).length > 1) throw forbidden("SQL that joins or unites queries needs the admin token.");
  orFailure(checkDurations(sql));
  const plan = planOf(sql);
  if (!credential[scope]?.includes(plan.from)) throw outOfScope(scope, plan.from);
  if (plan.kind === "aggregate" && plan.window.everyMs < limits.tokenWindowMsMin)
    throw forbidden(`Windows less than ${limits.tokenWindowMsMin}ms apart need the admin token.`);
  return plan;
}

/** The SQL to run for a subscriber, with its token's fence added. Undefined stands for the admin token. */
export function withFence(sql: string, credential: Credential | undefined): { sql: string; plan: Plan } {
  if (credential?.where === undefined) return { sql, plan: planOf(sql) };
  const restricted = applyFenceToSql(sql, credential.where);
  if (restricted.ok) return restricted.value;
  throw new Failure(400, restricted.code, `With this token's "where" added: ${restricted.message}`);
}

/** Throws unless the token may read the stream's stored readings. Undefined stands for the admin token. */
export function requireHistory(credential: Credential | undefined, stream: string): void {
  if (credential && !credential.history?.includes(stream)) throw outOfScope("history", stream);
}

/** Warnings name the fields of all of a stream's readings, so only a token that may read them all is given any. */
export function seesFields(credential: Credential | undefined, stream: string): boolean {
  return !credential || (credential.read.includes(stream) && credential.where === undefined);
}
