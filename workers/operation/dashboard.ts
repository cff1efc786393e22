import type { EdgeContext } from "../http/context.ts";
import { Routes } from "../http/routes.ts";

/** The page holds the admin token and shows what sensors send, so it runs nothing but its own files. */
const policy = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

export const dashboardRoutes = new Routes();

dashboardRoutes.add("getDashboard", "GET /", {
  summary: "The dashboard",
  access: "anyone",
  replies: { 200: "text/html" },
  handle: answerDashboard,
});

dashboardRoutes.add("getAsset", "GET /assets/:file", {
  summary: "One of its files",
  access: "anyone",
  replies: { 200: "*/*" },
  handle: answerDashboard,
});

/** One of the dashboard's static files. They hold no data, and need no token. */
async function answerDashboard(context: EdgeContext): Promise<Response> {
  const file = await context.env.ASSETS.fetch(context.req.raw);
  if (file.status === 404) return context.json({ code: "not_found", message: "The dashboard has no such file." }, 404);
  const response = new Response(file.body, file);
  response.headers.set("content-security-policy", policy);
  response.headers.set("x-content-type-options", "nosniff");
  response.headers.set("referrer-policy", "no-referrer");
  response.headers.set("cache-control", "no-cache");
  return response;
}
