import type { RouteConfig, z } from "@hono/zod-openapi";
import { namePattern } from "../../core/protocol/names.ts";
import { Failure } from "../../core/protocol/schemas/common.ts";

/** JSON of a schema, or text of a media type. */
export type Content = z.ZodType | `${string}/${string}`;

export type MethodAndPath = `${"GET" | "PUT" | "POST" | "DELETE"} /${string}`;

/** Describes a route. Its access check, its validation and its entry in `/openapi.json` all come from this. */
export interface Declaration {
  summary: string;
  /** Who may call it besides the admin. With a scope, any valid token is let in, and the handler must check the scope. */
  access?: "anyone" | "write" | "queries" | "history" | "read or queries";
  /** Its URL parameters. Any other is refused, unless the route has `tolerated`. */
  query?: z.ZodObject;
  /** For routes that senders call: undeclared parameters that match are ignored silently, and others with a warning. */
  tolerated?: RegExp;
  headers?: z.ZodObject;
  /** A schema for a JSON body, or the media types of a text body. */
  body?: z.ZodType | readonly string[];
  /** By status; null for no body. Any other status is a `Failure`. */
  replies: { [Status in keyof typeof statuses]?: Content | readonly Content[] | null };
}

const statuses = {
  101: "A WebSocket.",
  200: "OK.",
  201: "Created.",
  204: "Done.",
  422: "Every reading was rejected.",
  503: "A quota or the storage has run out.",
};

/** A declaration in the form that the document's generator takes. */
export function routeConfigOf(
  tag: string,
  operationId: string,
  route: MethodAndPath,
  declaration: Declaration,
): RouteConfig {
  const { summary, access, query, headers, body, replies } = declaration;
  const [method, path] = route.replace(/:(\w+)/g, "{$1}").split(" ") as [string, string];
  const responses = Object.entries(replies).map(([status, contents]) => {
    const description = statuses[Number(status) as keyof typeof statuses];
    return [status, { description, content: contents ? contentOf(contents) : undefined }];
  });
  const failure = {
    description: "An error. After 429 or 503, wait for `Retry-After` and send the request again.",
    content: contentOf(Failure),
  };
  return {
    method: method.toLowerCase() as RouteConfig["method"],
    path,
    tags: [tag],
    operationId,
    summary,
    ...(access === "anyone"
      ? { security: [] }
      : { description: `Needs the admin token${access ? `, or one with the scope ${access}` : ""}.` }),
    parameters: [...route.matchAll(/:(\w+)/g)].map(([, name]) => ({
      name: name!,
      in: "path",
      required: true,
      schema: { type: "string", ...(name === "name" && { pattern: namePattern.source }) },
    })),
    request: { query, headers, body: body && { required: true, content: contentOf(body) } },
    responses: { ...Object.fromEntries(responses), default: failure },
  };
}

function contentOf(contents: z.ZodType | string | readonly (z.ZodType | string)[]) {
  const entries = [contents].flat().map((content) => {
    if (typeof content !== "string") return ["application/json", { schema: content }];
    return [content, { schema: { type: /[/+]json$/.test(content) ? ["object", "array"] : "string" } }];
  });
  return Object.fromEntries(entries);
}
