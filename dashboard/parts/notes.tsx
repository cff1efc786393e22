import type { ComponentChildren } from "preact";

export function Loading() {
  return <p class="empty muted">Loading…</p>;
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <h3>{title}</h3>
      {children}
    </div>
  );
}

export function Failure({ error }: { error: { message: string } | undefined }) {
  if (!error) return null;
  return (
    <p class="note bad" role="alert">
      {error.message}
    </p>
  );
}

export function Warnings({ warnings }: { warnings: readonly string[] }) {
  return (
    <>
      {warnings.map((warning) => (
        <p key={warning} class="note warn">
          {warning}
        </p>
      ))}
    </>
  );
}
