import { useState } from "preact/hooks";
import { Bridgenet } from "../../client/index.ts";
import { useAction } from "../data/use-action.ts";
import { Brand } from "../parts/brand.tsx";
import { Failure } from "../parts/notes.tsx";

export function SignIn({ notice, signIn }: { notice: string | undefined; signIn(token: string): void }) {
  const [text, setText] = useState("");
  const { busy, error, run } = useAction();
  const submit = async () => {
    const token = text.trim();
    if (!/^[ -~]+$/.test(token)) throw new Error("A token has only ASCII letters, digits and punctuation.");
    await new Bridgenet({ url: location.origin, token, retries: 0 }).limits();
    signIn(token);
  };
  return (
    <main class="sign-in">
      <form
        class="card padded"
        onSubmit={(event) => {
          event.preventDefault();
          void run(submit);
        }}
      >
        <Brand />
        <h1>Sign in</h1>
        {/* Password managers file a secret under a name. */}
        <input hidden readOnly autoComplete="username" value="admin" />
        <label class="field">
          Admin token
          <input
            type="password"
            required
            autoComplete="current-password"
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
        </label>
        <Failure error={error ?? (notice ? { message: notice } : undefined)} />
        <button type="submit" class="primary" aria-busy={busy}>
          Sign in
        </button>
        <p class="muted">
          A local server keeps it in <code>.bridgenet/token</code>. In a deployment it is the secret{" "}
          <code>BRIDGENET_TOKEN</code>. This browser remembers it until you sign out.
        </p>
      </form>
    </main>
  );
}
