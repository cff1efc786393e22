import { type OpenAPIHono, z } from "@hono/zod-openapi";
import type { Edge } from "../http/context.ts";
import { Routes, rawJson } from "../http/routes.ts";

const info = {
  title: "bridgenet",
  version: "1",
  description: "Sensor readings in, exact live SQL aggregates out. Ignore keys and flags that you do not know.",
  license: { name: "MIT", identifier: "MIT" },
};

const securitySchemes = {
  bearer: { type: "http", scheme: "bearer", description: "`Authorization: Token T` is taken too." },
  basic: { type: "http", scheme: "basic", description: "The token is the password." },
  query: { type: "apiKey", in: "query", name: "token", description: "For a client that cannot set headers." },
};

const Document = z.looseObject({ openapi: z.string() }).openapi("Document");

/** Serves the document of `app`. It is made at the first request for it, so it adds nothing to the Worker's start. */
export function openApiRoutes(app: OpenAPIHono<Edge>): Routes {
  const routes = new Routes();
  let json: string | undefined;
  routes.add("getOpenApi", "GET /openapi.json", {
    summary: "This document",
    access: "anyone",
    replies: { 200: Document },
    handle(context) {
      json ??= JSON.stringify(documentOf(app));
      context.header("access-control-allow-origin", "*");
      return rawJson<{ openapi: string }>(context, json);
    },
  });
  return routes;
}

function documentOf(app: OpenAPIHono<Edge>) {
  const tags = app.openAPIRegistry.definitions.flatMap((each) => (each.type === "route" && each.route.tags) || []);
  const document = app.getOpenAPI31Document({
    openapi: "3.1.0",
    info,
    servers: [{ url: "/" }],
    security: Object.keys(securitySchemes).map((scheme) => ({ [scheme]: [] })),
    tags: [...new Set(tags)].map((name) => ({ name })),
  });
  return { ...document, webhooks: undefined, components: { securitySchemes, schemas: document.components?.schemas } };
}
