import type { OpenAPIHono, z } from "@hono/zod-openapi";
import type { TypedResponse } from "hono";
import type { StatusCode } from "hono/utils/http-status";
import { authenticate, requireAdmin } from "./auth/access.ts";
import { readJson, validate } from "./body.ts";
import { type Edge, type EdgeContext, nonEmptyParameters } from "./context.ts";
import { type Content, type Declaration, type MethodAndPath, routeConfigOf } from "./declaration.ts";
import { checkParameters } from "./unknown-parameters.ts";

/** A request's parts, each validated when the handler asks for it, so that the handler sets the order of the checks. */
interface Input<Query, Body> {
  /** The URL's parameters, parsed by the route's `query`. Empty ones count as absent. */
  parameters(): z.output<Query>;
  /** The JSON body, parsed by the route's `body`. Any Content-Type is taken, since `curl -d` sends a wrong one. */
  body(): Promise<z.output<Body>>;
}

/** Stops at a row, whose values may nest without end. */
type DeepReadonly<Value> = Value extends unknown
  ? string extends keyof Value
    ? object
    : ReadonlyFields<Value>
  : never;
type ReadonlyFields<Value> = { readonly [Key in keyof Value]: DeepReadonly<Value[Key]> };

type ResponseOf<C, Status extends StatusCode> = C extends z.ZodType
  ? TypedResponse<DeepReadonly<z.output<C>>, Status, "json">
  : C extends readonly Content[]
    ? ResponseOf<C[number], Status>
    : TypedResponse<unknown, Status, "body">;

type Declared<Replies> = { [Status in keyof Replies]: ResponseOf<Replies[Status], Status & StatusCode> }[keyof Replies];

/** What a handler may return. A route that has no JSON reply may also build a `Response` itself. */
type Reply<Replies> = Extract<Declared<Replies>, { _format: "json" }> extends never ? Response : Declared<Replies>;

/** A declaration with its handler, whose input and reply are typed by it. */
type Route<Query, Body, Replies> = Omit<Declaration, "query" | "body" | "replies"> & {
  query?: Query;
  body?: Body;
  replies: Replies;
  handle(context: EdgeContext, input: Input<Query, Body>): NoInfer<Reply<Replies> | Promise<Reply<Replies>>>;
};

type AnyRoute = Declaration & { handle(context: EdgeContext, input: Input<unknown, unknown>): Promise<Response> };

/** A group of routes, which `workers/index.ts` mounts on the app. */
export class Routes {
  readonly #routes: [operationId: string, route: MethodAndPath, declaration: AnyRoute][] = [];

  add<
    Query extends Declaration["query"],
    Body extends Declaration["body"],
    const Replies extends Declaration["replies"],
  >(operationId: string, route: MethodAndPath, declaration: Route<Query, Body, Replies>): void {
    this.#routes.push([operationId, route, declaration as AnyRoute]);
  }

  /**
   * Serves the routes, and lists them under `tag` in the OpenAPI document. It does not call `app.openapi()`, whose
   * validators demand a Content-Type, have their own error texts, and run before a handler can check a token's scope.
   */
  mount(app: OpenAPIHono<Edge>, tag: string): void {
    for (const [operationId, route, declaration] of this.#routes) {
      const { access, query, body, handle } = declaration;
      const [method, path] = route.split(" ") as [string, string];
      const guards = access === "anyone" ? [] : [access ? authenticate : requireAdmin];
      app.on(method, [path], checkParameters(declaration), ...guards, (context) =>
        handle(context, {
          parameters: () => validate(query!, nonEmptyParameters(context), "invalid_parameter"),
          body: () => readJson(context.req.raw, body as z.ZodType),
        }),
      );
      app.openAPIRegistry.registerPath(routeConfigOf(tag, operationId, route, declaration));
    }
  }
}

/** Replies with JSON that is already serialised. Nothing checks that it holds a `Value`. */
export function rawJson<Value>(context: EdgeContext, json: string | ReadableStream) {
  const response: Response = context.body(json, 200, { "content-type": "application/json" });
  return response as Response & TypedResponse<Value, 200, "json">;
}
