import { extname } from "node:path";
import { type Request, Response } from "miniflare";
import { dashboardFiles } from "../dashboard.ts";

const contentTypes: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

/**
 * Stands in for Cloudflare's ASSETS binding. Miniflare's own would put a router before every request, readings
 * included. The files are built on the first request for one, so they do not slow the server's start.
 */
export function localAssets(): (request: Request) => Promise<Response> {
  let files: ReturnType<typeof dashboardFiles> | undefined;
  return async (request) => {
    files ??= dashboardFiles();
    const path = new URL(request.url).pathname.slice(1) || "index.html";
    const contents = (await files).get(path);
    if (!contents) return new Response(null, { status: 404 });
    return new Response(contents, { headers: { "content-type": contentTypes[extname(path)]! } });
  };
}
