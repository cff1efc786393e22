import { useRef, useState } from "preact/hooks";
import { shellWord } from "../../cli/output/text.ts";
import { useServer } from "../data/server.ts";

/** A curl command that is ready to run. The token is masked on the screen, but is included when the line is copied. */
export function Curl({ path, body, method }: { path: string; body: string; method?: string }) {
  const { token } = useServer();
  const code = useRef<HTMLElement>(null);
  const [label, setLabel] = useState("Copy");
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(code.current!.textContent!);
      setLabel("Copied");
    } catch {
      // Pages that are served over plain HTTP have no clipboard.
      getSelection()?.selectAllChildren(code.current!);
      setLabel("Selected");
    }
  };
  return (
    <div class="command">
      <code ref={code}>
        curl {method && `-X ${method} `}-H 'Authorization: Bearer{" "}
        <span class="covered">{token.replaceAll("'", `'\\''`)}</span>' -d {shellWord(body)}{" "}
        {shellWord(location.origin + path)}
      </code>
      <button type="button" onClick={copy} onBlur={() => setLabel("Copy")}>
        {label}
      </button>
    </div>
  );
}

export function SendCurl({ stream = "home" }: { stream?: string }) {
  return <Curl path={`/v1/streams/${stream}/readings`} body='{"source": "kitchen", "temp": 21.5}' />;
}
