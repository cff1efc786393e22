export function Search({ label, value, onInput }: { label: string; value: string; onInput(text: string): void }) {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      onInput={(event) => onInput(event.currentTarget.value)}
    />
  );
}
