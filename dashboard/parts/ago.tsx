import { useEffect, useState } from "preact/hooks";
import { formatAge } from "../format.ts";

/** How long ago, kept current. */
export function Ago({ time }: { time: string | number }) {
  const date = new Date(time);
  const [, setNow] = useState(0);
  const ageMs = Date.now() - date.getTime();
  useEffect(() => {
    const timer = setTimeout(() => setNow(Date.now()), ageMs < 120_000 ? 1000 : 20_000);
    return () => clearTimeout(timer);
  });
  return (
    <time dateTime={date.toISOString()} title={date.toISOString()}>
      {formatAge(ageMs)}
    </time>
  );
}
