import { nameRule } from "../../core/protocol/names.ts";

interface Props {
  label: string;
  class: string;
  value: string;
  onInput(value: string): void;
}

/** The name of a query or an alert, checked by the browser before its form is sent. */
export function NameInput({ label, class: look, value, onInput }: Props) {
  return (
    <label class={look}>
      {label}
      <input
        required
        pattern="\w[\w.\-]{0,63}"
        title={nameRule}
        spellcheck={false}
        autocapitalize="off"
        value={value}
        onInput={(event) => onInput(event.currentTarget.value)}
      />
    </label>
  );
}
