import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, vi } from "vitest";
import WebSocket from "ws";
import { startLocalServer } from "../../cli/local-server.ts";

export const token = "test-token";

/** Retries an assertion until it holds. The time-out only catches a hang. */
export const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 25 });

/** What a growing list of frames holds: for one subscription, or with no id for all. */
export function transcriptOf(frames) {
  const of = (id?) => frames.filter((frame) => id === undefined || frame.id === id);
  return {
    frames,
    readings: (id?) => of(id).flatMap((frame) => frame.readings ?? []),
    results: (id?) => of(id).flatMap((frame) => frame.result ?? []),
    alerts: (id?) => of(id).filter(({ type }) => type === "alert"),
    cursor: (id?) => of(id).findLast((frame) => frame.cursor).cursor,
    gapsAndErrors: () => frames.filter(({ type }) => type === "gap" || type === "error"),
  };
}

/** Calls a server's HTTP and WebSocket routes as a user would. */
export class Api {
  #sockets = [];

  constructor(url = "") {
    this.url = url;
  }

  async request(method, path, body?, headers = {}) {
    const raw = body === undefined || typeof body === "string" || body instanceof Uint8Array;
    const response = await fetch(this.url + path, {
      method,
      // workerd drops a connection that has been idle for five seconds, which races with its reuse on a busy machine.
      headers: { authorization: `Bearer ${token}`, connection: "close", ...headers },
      body: raw ? body : JSON.stringify(body),
    });
    const text = await response.text();
    return { status: response.status, headers: response.headers, body: text === "" ? undefined : JSON.parse(text) };
  }

  /** The body of a request that must succeed. */
  async ok(method, path, body?, headers?) {
    const reply = await this.request(method, path, body, headers);
    if (reply.status >= 300) throw new Error(`${method} ${path}: ${reply.status} ${JSON.stringify(reply.body)}`);
    return reply.body;
  }

  stream = (name, settings = {}) => this.ok("PUT", `/v1/streams/${name}`, settings);
  query = (name, sql, backfill?) => this.ok("PUT", `/v1/queries/${name}`, { sql, backfill });
  alert = (name, definition) => this.ok("PUT", `/v1/alerts/${name}`, definition);
  send = (stream, readings, headers?) => this.ok("POST", `/v1/streams/${stream}/readings`, readings, headers);
  seal = (stream, through) => this.ok("POST", `/v1/streams/${stream}/seal`, { through });
  results = async (query) => (await this.ok("GET", `/v1/queries/${query}/results?limit=10000`)).results;

  subscribeUrl = (parameters) => `${this.url}/v1/subscribe?${new URLSearchParams({ token, ...parameters })}`;

  /** Opens a socket; if it subscribes at once, returns when its first frame has come. Given `ack`, it acks every frame. */
  async subscribe(parameters = {}) {
    // After a close of its own, workerd leaves the connection for the client to end.
    const socket = new WebSocket(this.subscribeUrl(parameters).replace("http", "ws"), { closeTimeout: 500 });
    const frames = [];
    this.#sockets.push(socket);
    const send = (frame) => socket.send(typeof frame === "string" ? frame : JSON.stringify(frame));
    socket.on("message", (data) => {
      frames.push(String(data) === "pong" ? "pong" : JSON.parse(String(data)));
      const { id, cursor } = frames.at(-1);
      if (parameters.ack && cursor) send({ type: "ack", id, cursor });
    });
    const closed = new Promise((resolve) => socket.once("close", resolve));
    const ready = parameters.sql || parameters.query || parameters.alert ? "message" : "open";
    await new Promise((resolve, reject) => socket.once(ready, resolve).on("error", reject));
    return { socket, send, closed, ...transcriptOf(frames) };
  }

  closeSockets() {
    for (const socket of this.#sockets.splice(0)) socket.terminate();
  }
}

/** The real Worker on workerd, for the tests of one file. */
export function useServer(options = {}) {
  const api = new Api();
  let server;
  let dataDirectory;
  beforeAll(async () => {
    dataDirectory = await mkdtemp(join(tmpdir(), "bridgenet-test-"));
    server = await startLocalServer({ port: 0, dataDirectory, token, ...options });
    api.url = server.url;
  });
  afterAll(async () => {
    api.closeSockets();
    await server?.stop();
    await rm(dataDirectory, { recursive: true, force: true });
  });
  return api;
}
