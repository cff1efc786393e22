import { hasPlanetLab, loadPlanetLab, planetLabAbsent } from "../platform/planetlab.ts";
import { onOneContinent } from "./paper/figures/continent.ts";
import { realTrace, threePhases } from "./paper/figures/over-time.ts";
import { steadyLoads } from "./paper/figures/steady.ts";
import { hasIntelLab, intelLabAbsent } from "./paper/intel-lab.ts";
import { Lab } from "./paper/lab.ts";
import { loadSystems } from "./paper/systems.ts";
import { none, report } from "./support/report.ts";

const parts = new Map([
  ["phases", threePhases],
  ["trace", realTrace],
  ["steady", steadyLoads],
  ["continent", onOneContinent],
]);

/**
 * Runs the named parts of BridgeNet's section IV, or all, on the production roles. Plots go to `docs/internals/plots/`.
 */
export async function run(seed: number, named: string[]): Promise<boolean> {
  const names = named.length > 0 ? named : [...parts.keys()];
  const obstacles = [
    ...(names.every((name) => parts.has(name)) ? [] : [`The parts are: ${[...parts.keys()].join(", ")}.`]),
    ...(hasPlanetLab ? [] : [planetLabAbsent]),
    ...(hasIntelLab || !names.includes("trace") ? [] : [intelLabAbsent]),
  ];
  for (const obstacle of obstacles) console.error(obstacle);
  if (obstacles.length > 0) return false;

  const lab = new Lab(await loadSystems(), loadPlanetLab(), seed);
  for (const name of names) await parts.get(name)!(lab);
  return report(
    "In all runs together",
    ["", "measured", "target"],
    [
      none("readings missing at a gateway", lab.faults.missing),
      none("readings counted more than once", lab.faults.repeated),
      none("takeovers, though no host is lost", lab.faults.takeovers),
      none("errors", lab.faults.errors),
    ],
  );
}
