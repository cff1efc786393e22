import { useState } from "preact/hooks";
import { useAction } from "../data/use-action.ts";
import { Failure } from "./notes.tsx";

/** A button that must be pressed twice. */
export function Confirm({ verb, subject, act }: { verb: string; subject: string; act(): Promise<unknown> }) {
  const [armed, setArmed] = useState(false);
  const { busy, error, run } = useAction();
  const label = armed ? `Really ${verb.toLowerCase()}` : verb;
  return (
    <span class="confirm">
      <button
        type="button"
        class={armed ? "danger" : "quiet"}
        aria-label={`${label} ${subject}`}
        aria-busy={busy}
        onBlur={() => setArmed(false)}
        onClick={() => {
          setArmed(!armed);
          if (armed) void run(act);
        }}
      >
        {label}
        {armed && "?"}
      </button>
      <Failure error={error} />
    </span>
  );
}
