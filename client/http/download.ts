import { BridgenetError } from "../error.ts";
import { linkAbort } from "./backoff.ts";

/** The same bytes, in a stream that fails with `interrupted` if the connection breaks, or with a signal's reason. */
export function guarded(
  body: ReadableStream<Uint8Array>,
  ...signals: (AbortSignal | undefined)[]
): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  const whole = new AbortController();
  whole.signal.addEventListener("abort", () => void reader.cancel().catch(() => {}));
  const release = linkAbort(whole, ...signals);
  return new ReadableStream({
    async pull(controller) {
      try {
        const { done, value } = await reader.read();
        whole.signal.throwIfAborted();
        if (!done) return controller.enqueue(value);
        controller.close();
      } catch (cause) {
        const broken = new BridgenetError("interrupted", "The export broke off before its end.", { cause });
        controller.error(whole.signal.aborted ? whole.signal.reason : broken);
      }
      release();
    },
    cancel() {
      release();
      whole.abort();
    },
  });
}

/** The server writes each warning as a JSON string after the code 299. */
export function warningsIn(headers: Headers): string[] {
  const found = (headers.get("warning") ?? "").matchAll(/299 - ("(?:[ !#-[\]-~]|\\["\\bfnrt]|\\u[\da-f]{4})*")/g);
  return Array.from(found, ([, text]) => JSON.parse(text!));
}
