import { useRef } from "preact/hooks";
import type { Mistake } from "./check.ts";
import { highlight, offsetOf } from "./highlight.ts";

interface Props {
  sql: string;
  mistake: Mistake | undefined;
  /** False while the text differs from the one in which the mistake was found. */
  isMarked: boolean;
  onInput(sql: string): void;
}

/** A plain textarea, so that every way of editing works, with transparent text over a coloured copy. */
export function Editor({ sql, mistake, isMarked, onInput }: Props) {
  const area = useRef<HTMLTextAreaElement>(null);
  const jump = (offset: number) => {
    area.current!.focus();
    area.current!.setSelectionRange(offset, offset);
  };
  return (
    <>
      <div class="editor">
        <pre aria-hidden="true">
          {highlight(sql, isMarked ? mistake : undefined).map(({ text, kind, wrong }) =>
            wrong ? <mark>{text}</mark> : kind === "plain" ? text : <span class={kind}>{text}</span>,
          )}
        </pre>
        <textarea
          ref={area}
          aria-label="SQL"
          aria-invalid={mistake !== undefined}
          aria-describedby="sql-mistake"
          spellcheck={false}
          autocapitalize="off"
          autocomplete="off"
          value={sql}
          onInput={(event) => onInput(event.currentTarget.value)}
        />
      </div>
      <div id="sql-mistake" role="status">
        {mistake && (
          <p class="note bad">
            <button type="button" class="link" onClick={() => jump(offsetOf(sql, mistake))}>
              Line {mistake.line}, column {mistake.column}:
            </button>{" "}
            {mistake.message}
          </p>
        )}
      </div>
    </>
  );
}
