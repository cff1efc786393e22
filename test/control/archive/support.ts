import { exportReadings } from "../../../control/archive/export.ts";
import { readReadings } from "../../../control/archive/readings.ts";
import { answerText, askSql } from "../../../control/archive/sql/ask.ts";

/** The routes for stored readings, in a world. `credential` is left out for the admin. */
export function readerOf(world, stream = "s", credential?) {
  const caller = world.cluster.worker();
  async function exported(request) {
    const chunks = [];
    for await (const chunk of (await exportReadings(caller, stream, request, credential)).chunks) chunks.push(chunk);
    return Buffer.concat(chunks);
  }
  return {
    caller,
    read: (request = {}) => world.run(readReadings(caller, stream, request, credential)),
    export: (request) => world.run(exported(request)),
    ask: async (sql, range = {}) =>
      JSON.parse(answerText(await world.run(askSql(caller, { sql, ...range }, credential)), "json")),
  };
}
