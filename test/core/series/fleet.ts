/**
 * Readings `{source, time, site, mode, kwh, level, state}` of a few sensors over `spanMs`. Their counters reset, step
 * back and misread; they fall silent, report in bursts, leave fields out, and begin and end at different times.
 */
export function randomFleet(dice, fromMs, spanMs, countMax = 120) {
  return dice
    .several(2, 5, (index) => `m${index}`)
    .flatMap((source) => {
      const site = dice.pick(["north", "south"]);
      const usualMs = spanMs / dice.integer(5, countMax);
      const readings = [];
      let [time, kwh] = [fromMs + dice.pick([0, dice.share()]) * spanMs * 0.7, dice.pick([0, 50, 5000])];
      const until = fromMs + dice.pick([1, 1, dice.share()]) * spanMs;
      for (; time < until; time += 1 + usualMs * dice.pick([0.01, 0.02, 0.02, 1, 1, 1, 1, 6 * dice.share()])) {
        kwh = dice.chance(0.05) ? dice.integer(0, 3) : kwh + dice.pick([0, 0.5, 1, 2.25, -0.25]);
        const fields = {
          kwh: dice.chance(0.08) ? dice.pick([0, 1, kwh / 2]) : kwh,
          level: dice.integer(-40, 400) / 4,
          state: dice.pick(["on", "on", "off"]),
        };
        const kept = Object.entries(fields).filter(() => dice.chance(0.9));
        readings.push({ source, time: Math.floor(time), site, mode: dice.pick("ab"), ...Object.fromEntries(kept) });
      }
      return readings;
    });
}
