import { Failure, forbidden, outOfScope, tooExpensive } from "../../../cluster/errors.ts";
import { installedPlanOf, orFailure, planOf, requireAffordable } from "../../../control/queries/plans.ts";
import { paneSetKeyOf } from "../../../core/folds/query-set.ts";
import { digest } from "../../../core/protocol/hash.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Directory, InstalledQuery } from "../../../core/protocol/metadata/directory.ts";
import type { Credential } from "../../../core/protocol/metadata/tokens.ts";
import { checkDurations } from "../../../core/sql/admission.ts";
import { whyRefusedTogether, whyStopped } from "../../../core/sql/allowance.ts";
import { inputsOf } from "../../../core/sql/compile.ts";
import { applyFenceToSql } from "../../../core/sql/fence.ts";
import type { Plan } from "../../../core/sql/plan/plan.ts";
import { charactersOf, type View, type ViewRequest, type Views } from "../subscriptions/views.ts";

/* What an issued token may ask of a gateway, and how much. Joining what is there already makes no work, and is free. */

/** The SQL that is run for a token in place of its own. */
export function permittedSql(sql: string, credential: Credential): { sql: string; plan: Plan } {
  if (orFailure(inputsOf(sql)).length > 1) throw forbidden("SQL that joins or unites queries needs the admin token.");
  orFailure(checkDurations(sql));
  const plan = planOf(sql);
  if (!credential.read.includes(plan.from)) throw outOfScope("read", plan.from);
  if (plan.kind === "aggregate" && plan.window.everyMs < limits.tokenWindowMsMin)
    throw forbidden(`Windows less than ${limits.tokenWindowMsMin}ms apart need the admin token.`);
  if (credential.where === undefined) return { sql, plan };
  const restricted = applyFenceToSql(sql, credential.where);
  if (restricted.ok) return restricted.value;
  throw new Failure(400, restricted.code, `With this token's "where" added: ${restricted.message}`);
}

/** Warnings tell of the fields of all of a stream's readings, so they are only for those who may read all. */
export function seesFields(credential: Credential | undefined, stream: string): boolean {
  return !credential || (credential.read.includes(stream) && credential.where === undefined);
}

/** Throws unless the token that asks for an ad-hoc query may have it installed. */
export function requireQueryAllowance(directory: Directory, query: Omit<InstalledQuery, "since">): void {
  if (query.startedBy === undefined) return;
  refuseDigestCollision(directory, query);
  if (directory.queries.some(({ id }) => id === query.id)) return;
  const own = directory.queries.filter(({ startedBy, stopped }) => startedBy === query.startedBy && !stopped);
  requireAffordable(whyRefusedTogether([...own, query].map((each) => installedPlanOf(each).cost)));
  const fault = whyNoRoom(directory.queries, query.startedBy);
  if (fault)
    throw new Failure(
      409,
      "too_many",
      `${fault} ad-hoc aggregates running on stream ${directory.stream}. Unsubscribe from one first.`,
    );
}

/** Why a token may start no further query on a stream, if it may not. */
export function whyNoRoom(queries: readonly InstalledQuery[], tokenId: string): string | undefined {
  const ofTokens = queries.filter(({ startedBy }) => startedBy !== undefined);
  if (ofTokens.filter(({ startedBy }) => startedBy === tokenId).length >= limits.queriesPerTokenMax)
    return `This token already has ${limits.queriesPerTokenMax}`;
  return ofTokens.length >= limits.queriesOfTokensMax
    ? `Issued tokens already have ${limits.queriesOfTokensMax}`
    : undefined;
}

/** Queries, folds and panes are shared by digest, and SQL can be made to have the digest of one that sees other readings. */
function refuseDigestCollision({ queries }: Directory, { id, sql }: Pick<InstalledQuery, "id" | "sql">): void {
  if (queries.some((other) => other.id === id && other.sql === sql)) return;
  const plan = installedPlanOf({ sql });
  const collide = (left: string, right: string) => left !== right && digest(left) === digest(right);
  const clashes = (other: InstalledQuery) => {
    const theirs = installedPlanOf(other);
    if (other.id === id) return theirs.canonical !== plan.canonical;
    return collide(theirs.foldKey, plan.foldKey) || collide(paneSetKeyOf(theirs), paneSetKeyOf(plan));
  };
  if (queries.some(clashes)) throw forbidden("This SQL has the digest of another query. Write it some other way.");
}

/** Throws unless the token may have another view made. */
export function requireViewAllowance(views: Views, wanted: ViewRequest): void {
  const started = views.where(({ startedBy }) => startedBy === wanted.startedBy);
  const beyondPlain = ({ matchSteps = 0 }: Pick<View, "matchSteps">) =>
    Math.max(0, matchSteps - limits.plainFilterSteps);
  const onStream = started.filter(({ incarnation }) => incarnation === wanted.incarnation);
  if ([...onStream, wanted].reduce((sum, view) => sum + beyondPlain(view), 0) > limits.tokenReadingStepsMax)
    throw tooExpensive(whyStopped.filters);
  const characters = started.reduce((sum, view) => sum + charactersOf(view), 0);
  if (started.length < limits.filtersPerTokenMax && characters < limits.filterCharactersPerTokenMax) return;
  const message = "This token has as many distinct subscriptions as it may. Unsubscribe from one first.";
  throw new Failure(409, "too_many", message);
}
