import { DurableObject } from "cloudflare:workers";

type Reading = Record<string, string | number>;

/** The plain way to do the job: one object, one row a request, parse and sum. No dedupe, windows or queries. */
export class Totals extends DurableObject {
  readonly #totals = new Map<unknown, number>();

  constructor(ctx: DurableObjectState, env: object) {
    super(ctx, env);
    ctx.storage.sql.exec("CREATE TABLE IF NOT EXISTS requests (id INTEGER PRIMARY KEY, body)");
  }

  take(body: string): void {
    this.ctx.storage.sql.exec("INSERT INTO requests (body) VALUES (?)", body);
    const lines = body.split("\n");
    if (body[0] === "{") for (const line of lines) this.#add(JSON.parse(line));
    else if (lines[0]!.includes("=")) for (const line of lines) this.#addPoint(line);
    else this.#addCsv(lines);
  }

  stored(): number {
    return this.ctx.storage.sql.exec<{ n: number }>("SELECT COUNT(*) AS n FROM requests").one().n;
  }

  #addPoint(line: string): void {
    const [series, fields, time] = line.split(" ");
    const reading: Reading = { time: Number(time) };
    for (const tag of series!.split(",").slice(1)) {
      const equals = tag.indexOf("=");
      reading[tag.slice(0, equals)] = tag.slice(equals + 1);
    }
    for (const field of fields!.split(",")) {
      const equals = field.indexOf("=");
      reading[field.slice(0, equals)] = Number(field.slice(equals + 1));
    }
    this.#add(reading);
  }

  #addCsv(lines: string[]): void {
    const names = lines[0]!.split(",");
    for (let line = 1; line < lines.length; line++) {
      const cells = lines[line]!.split(",");
      const reading: Reading = { source: cells[0]! };
      for (let column = 1; column < names.length; column++) reading[names[column]!] = Number(cells[column]);
      this.#add(reading);
    }
  }

  #add({ source, temperature }: Reading): void {
    this.#totals.set(source, (this.#totals.get(source) ?? 0) + (temperature as number));
  }
}

export default {
  async fetch(request: Request, env: { TOTALS: DurableObjectNamespace<Totals> }): Promise<Response> {
    const totals = env.TOTALS.getByName("totals");
    if (request.method === "GET") return Response.json(await totals.stored());
    await totals.take(await request.text());
    return new Response(null, { status: 204 });
  },
};
