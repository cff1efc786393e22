import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import { Listener } from "./listener.ts";

export const stream = "fleet";
export const windowMs = 5000;
export const waitMs = 2000;
const postsPerSecond = 50;
/** How often each source reports. */
const periodMs = 5000;

export interface Host {
  url: string;
  call(method: string, path: string, body?: string): Promise<string>;
}

export interface Phase {
  /** The delay of each write, from the time it was scheduled. */
  delaysMs: number[];
  /** How long after its end and `wait` each window's result reached the subscriber. */
  lagsMs: number[];
  /** Whether each window's rows matched exactly what was sent. */
  exact: boolean;
}

/** A fleet that writes on a fixed schedule, with one plain query by source, a subscriber and an alert. */
export class Tenant {
  readonly #host: Host;
  readonly #sources: number;
  readonly #closed = new Map<number, { at: number; frame: Buffer }>();
  #listener!: Listener;

  private constructor(host: Host, sources: number) {
    this.#host = host;
    this.#sources = sources;
  }

  static async start(host: Host, token: string, sources: number, where: string): Promise<Tenant> {
    const sql = `SELECT source, COUNT(*) AS n, SUM(v) AS total FROM ${stream} ${where} GROUP BY source WINDOW ${windowMs}ms`;
    const tenant = new Tenant(host, sources);
    await host.call("PUT", "/v1/queries/plain", JSON.stringify({ sql }));
    await host.call("PUT", "/v1/alerts/low", JSON.stringify({ query: "plain", when: "total < 0" }));
    tenant.#listener = await Listener.open(host.url, token, (head, frame) => {
      const start = head.includes('"closed":true') && /"start":"([^"]+)"/.exec(head)?.[1];
      if (start) tenant.#closed.set(Date.parse(start), { at: Date.now(), frame });
    });
    await tenant.#listener.subscribe({ query: "plain" });
    return tenant;
  }

  /** Writes for the next `windows` whole windows. `begun` is called when the first one begins. */
  async run(windows: number, begun: () => void = () => {}): Promise<Phase> {
    const from = Math.ceil(Date.now() / windowMs) * windowMs;
    const starts = Array.from({ length: windows }, (_, index) => from + index * windowMs);
    const sent = new Map(starts.map((start) => [start, new Map<string, { n: number; total: number }>()]));
    const postsPerPeriod = (postsPerSecond * periodMs) / 1000;
    const delays: Promise<number>[] = [];
    await sleep(from - Date.now());
    begun();
    const origin = performance.now() - (Date.now() - from);
    // Writing continues until the last window has closed, so that writes which coincide with closing are measured too.
    for (let post = 0; post < (postsPerSecond * (windows * windowMs + waitMs + 2000)) / 1000; post++) {
      const offsetMs = (post * 1000) / postsPerSecond;
      const totals = sent.get(from + offsetMs - (offsetMs % windowMs));
      const readings = [];
      for (let index = post % postsPerPeriod; index < this.#sources; index += postsPerPeriod) {
        const reading = { source: `s${index}`, time: from + offsetMs, v: (post + index) % 100 };
        const { n = 0, total = 0 } = totals?.get(reading.source) ?? {};
        totals?.set(reading.source, { n: n + 1, total: total + reading.v });
        readings.push(reading);
      }
      const [body, due] = [JSON.stringify(readings), origin + offsetMs];
      while (performance.now() < due) await sleep(due - performance.now());
      delays.push(this.#host.call("POST", `/v1/streams/${stream}/readings`, body).then(() => performance.now() - due));
    }
    const delaysMs = await Promise.all(delays);
    for (let tries = 0; tries < 300 && !this.#closed.has(starts.at(-1)!); tries++) await sleep(100);

    const isExact = (start: number) => {
      const { rows = [], complete }: Partial<Result> =
        JSON.parse(`${this.#closed.get(start)?.frame ?? "{}"}`).result ?? {};
      const own = rows.filter(({ source }) => /^s\d+$/.test(`${source}`));
      return (
        complete === true && isDeepStrictEqual(new Map(own.map(({ source, ...row }) => [source, row])), sent.get(start))
      );
    };
    const lagOf = (start: number) =>
      (this.#closed.get(start)?.at ?? Number.POSITIVE_INFINITY) - start - windowMs - waitMs;
    return { delaysMs, lagsMs: starts.map(lagOf), exact: starts.every(isExact) };
  }

  stop(): void {
    this.#listener.close();
  }
}
