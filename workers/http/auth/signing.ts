import { base64url, errors, jwtVerify, SignJWT } from "jose";
import { type Credential, type Keyring, tokenFormat } from "../../../core/protocol/metadata/tokens.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { weigh } from "../../../runtime/cache/weight.ts";

const algorithm = "HS256";
/** Caches verified tokens, so that a steady sender's signature is checked once. The signing key never changes. */
const verified = new Cache<Credential>();

export function newKey(): string {
  return base64url.encode(crypto.getRandomValues(new Uint8Array(32)));
}

export function looksSigned(token: string): boolean {
  return /^eyJ[\w-]+\.[\w-]+\.[\w-]{43}$/.test(token);
}

export function sign(credential: Credential, { key }: Keyring): Promise<string> {
  return new SignJWT({ format: tokenFormat, ...credential })
    .setProtectedHeader({ alg: algorithm })
    .sign(base64url.decode(key));
}

/** A token's credential, if this deployment signed it. Expiry and revocation are not checked here. */
export async function verify(token: string, { key }: Keyring): Promise<Credential | undefined> {
  const known = verified.get(token);
  if (known) return known;
  try {
    const options = { algorithms: [algorithm] };
    const { format, ...credential } = (await jwtVerify<Credential>(token, base64url.decode(key), options)).payload;
    if (format !== tokenFormat) return undefined;
    verified.set(token, credential, weigh(token, credential));
    return credential;
  } catch (error) {
    if (error instanceof errors.JOSEError) return undefined;
    throw error;
  }
}
