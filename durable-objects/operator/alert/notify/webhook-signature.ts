import { Webhook } from "standardwebhooks";

/** A signing secret, in the form that the Standard Webhooks libraries take. `bytes` must be random. */
export function secretOf(bytes: Uint8Array): string {
  return `whsec_${btoa(String.fromCharCode(...bytes))}`;
}

export function isSecret(text: string): boolean {
  return /^(whsec_)?(?=.)([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/.test(text);
}

/** The headers of one attempt, by https://www.standardwebhooks.com. */
export function signatureHeaders(secret: string, id: string, timeMs: number, body: string): Record<string, string> {
  return {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(timeMs / 1000)),
    "webhook-signature": new Webhook(secret).sign(id, new Date(timeMs), body),
  };
}
