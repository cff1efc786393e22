import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { parse } from "smol-toml";
import { getOrCreate } from "../core/lists.ts";
import { localAssets } from "./serve/assets.ts";
import { diskCheck } from "./serve/disk.ts";
import { relayLog } from "./serve/workerd-log.ts";

const root = new URL("../", import.meta.url);
const wanMain = "workers/wan/index.ts";

interface WranglerConfig {
  main: string;
  compatibility_date: string;
  compatibility_flags: string[];
  r2_buckets: { binding: string; bucket_name: string }[];
  durable_objects: { bindings: { name: string; class_name: string }[] };
}

export interface LocalServerOptions {
  /** 0 for any free port. */
  port: number;
  /** If omitted, the state is temporary and is deleted when the server stops. */
  dataDirectory?: string;
  /** If omitted, the server has no admin token and refuses everything. */
  token?: string;
  /** Delays calls between regions, and adds the routes under /dev that cut one off. */
  wan?: boolean;
  /** Another Worker to run in place of the one in wrangler.toml: its path, and its objects' classes by binding. */
  worker?: { main: string; objects: Record<string, string> };
  inspectorPort?: number;
}

export interface LocalServer {
  url: string;
  miniflare: Miniflare;
  stop(): Promise<void>;
}

/** Runs the Worker of wrangler.toml on workerd, on loopback. */
export async function startLocalServer(options: LocalServerOptions): Promise<LocalServer> {
  const config = parse(await readFile(new URL("wrangler.toml", root), "utf8")) as unknown as WranglerConfig;
  const { main, objects } = options.worker ?? {
    main: options.wan ? wanMain : config.main,
    objects: Object.fromEntries(config.durable_objects.bindings.map((binding) => [binding.name, binding.class_name])),
  };
  const miniflare = new Miniflare({
    name: "bridgenet",
    modules: [{ type: "ESModule", path: "worker.js", contents: await bundle(main) }],
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    durableObjects: Object.fromEntries(
      Object.entries(objects).map(([binding, className]) => [binding, { className, useSQLite: true }]),
    ),
    durableObjectsPersist: options.dataDirectory,
    r2Buckets: Object.fromEntries(config.r2_buckets.map((bucket) => [bucket.binding, bucket.bucket_name])),
    r2Persist: options.dataDirectory,
    bindings: options.token === undefined ? {} : { BRIDGENET_TOKEN: options.token },
    serviceBindings: {
      ASSETS: localAssets(),
      ...(options.dataDirectory !== undefined && { DISK: diskCheck(options.dataDirectory) }),
    },
    // Otherwise Miniflare downloads a sample of `request.cf`.
    cf: false,
    handleRuntimeStdio: relayLog,
    host: "127.0.0.1",
    port: 0,
    // Miniflare's own port passes every request through another Worker first, at a quarter of the speed.
    unsafeDirectSockets: [{ host: "127.0.0.1", port: options.port }],
    ...(options.inspectorPort !== undefined && { inspectorPort: options.inspectorPort }),
  });
  try {
    const { origin } = await miniflare.unsafeGetDirectURL();
    return { url: origin, miniflare, stop: () => miniflare.dispose() };
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    throw error;
  }
}

const bundles = new Map<string, Promise<string>>();

/** `main` is relative to the project's root. A process that starts many servers builds it once. */
export function bundle(main: string): Promise<string> {
  return getOrCreate(bundles, main, () => buildWorker(main));
}

async function buildWorker(main: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL(main, root))],
    bundle: true,
    write: false,
    format: "esm",
    target: "es2023",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*", "node:*"],
  });
  return outputFiles[0]!.text;
}
