import { useEffect, useState } from "preact/hooks";
import { sunLongitude } from "../../../cli/serve/demo/sun.ts";
import { useVisible } from "../../data/use-visible.ts";
import type { World } from "./world.ts";

/** The demo's night, and its sun. */
export function Night({ world }: { world: World }) {
  const [nowMs, setNow] = useState(Date.now());
  const visible = useVisible();
  useEffect(() => {
    if (!visible) return;
    const stepMs = matchMedia("(prefers-reduced-motion: reduce)").matches ? 5000 : 100;
    const timer = setInterval(() => setNow(Date.now()), stepMs);
    return () => clearInterval(timer);
  }, [visible]);
  const longitude = sunLongitude(nowMs);
  const [x, y] = world.project([longitude, 0]);
  return (
    <g>
      <path class="night" d={world.night(longitude)} />
      <circle class="sun" cx={x} cy={y} r={world.height / 70 + 1} />
    </g>
  );
}
