/** What attributes mean, worked out from the list of requests alone. No request has a `from` in the future. */
export class Model {
  readings = [];
  /** By source and lower-case name, each value that was posted, with its `from`. */
  #posted = new Map();

  post(table, from) {
    for (const { source, ...values } of table) {
      for (const [name, value] of Object.entries(values)) {
        const key = `${source} ${name.toLowerCase()}`;
        this.#posted.set(key, [...(this.#posted.get(key) ?? []).filter((each) => each.from < from), { from, value }]);
      }
    }
  }

  /** Each source's newest values among some readings, with the attributes of `at`, or else of its newest reading. */
  state(readings, names, at?) {
    const bySource = new Map();
    for (const reading of readings.toSorted((left, right) => left.time - right.time))
      bySource.set(reading.source, { ...bySource.get(reading.source), ...reading });
    return [...bySource.keys()].sort().map((source) => {
      const row = bySource.get(source);
      return { ...this.joined({ ...row, time: at ?? row.time }, names), time: new Date(row.time).toISOString() };
    });
  }

  /** A reading with the attributes of these names. */
  joined(reading, names) {
    const joined = { ...reading };
    for (const name of names) {
      const posted = this.#posted.get(`${reading.source} ${name}`) ?? [];
      const first = posted.find(({ value }) => value !== null);
      const holding = posted.findLast(({ from }) => from <= reading.time);
      const spellings = Object.keys(reading).filter((key) => key.toLowerCase() === name);
      const fills = first && reading.time < first.from && spellings.length === 0;
      const value = fills ? first.value : (holding?.value ?? null);
      if (value === null) continue;
      for (const key of spellings) delete joined[key];
      joined[name] = value;
    }
    return joined;
  }
}
