import { Failure, forbidden, tooExpensive } from "../../../cluster/errors.ts";
import { installedPlanOf, requireAffordable } from "../../../control/queries/plans.ts";
import { paneSetKeyOf } from "../../../core/folds/query-set.ts";
import { digest } from "../../../core/protocol/hash.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Directory, InstalledQuery } from "../../../core/protocol/metadata/directory.ts";
import { whyRefusedTogether, whyStopped } from "../../../core/sql/allowance.ts";
import { charactersOf, type View, type ViewRequest, type Views } from "../subscriptions/views.ts";

/** Limits on the work that an issued token may start in a gateway. Joining an existing query or view is free. */

/** Throws unless the token that asks for an ad-hoc query may have it installed. */
export function requireQueryAllowance(directory: Directory, query: Omit<InstalledQuery, "since">): void {
  if (query.startedBy === undefined) return;
  refuseDigestCollision(directory, query);
  if (directory.queries.some(({ id }) => id === query.id)) return;
  const own = directory.queries.filter(({ startedBy, stopped }) => startedBy === query.startedBy && !stopped);
  requireAffordable(whyRefusedTogether([...own, query].map((each) => installedPlanOf(each).cost)));
  const fault = whyNoRoom(directory.queries, query.startedBy);
  if (!fault) return;
  const message = `${fault} ad-hoc aggregates running on stream ${directory.stream}. Unsubscribe from one first.`;
  throw new Failure(409, "too_many", message);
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

/** Queries, folds and panes are shared by digest, so SQL crafted to match another's digest could pass a fence. */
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

/** Throws unless the token may open another view. */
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
