import { done, type Reply, unreachable } from "../../core/protocol/messages/reply.ts";
import type { Bucket, Caller } from "../port.ts";

const deadlineMs = 20_000;

/** The port's bucket on R2. */
export function bucketOver(binding: R2Bucket, log: Caller["log"]): Bucket {
  const attempt = <Answer extends object>(method: string, key: string, work: () => Promise<Answer>) =>
    new Promise<Reply<Answer>>((resolve) => {
      const fail = (error: unknown) => {
        log({ event: "call_failed", object: key, method: `bucket.${method}`, error: String(error) });
        resolve(unreachable);
      };
      const deadline = setTimeout(() => fail(`No answer within ${deadlineMs} ms.`), deadlineMs);
      work()
        .then((answer) => resolve({ ...done, ...answer }), fail)
        .finally(() => clearTimeout(deadline));
    });
  return {
    put: (key, bytes) => attempt("put", key, () => binding.put(key, bytes).then(() => ({}))),
    get: (key, range) =>
      attempt("get", key, async () => {
        const file = await binding.get(key, range && { range }).catch(async (error) => {
          // R2 refuses a range that starts at or past the end, as it does in a file that has been cut short.
          const head = range && (await binding.head(key));
          if (head && head.size <= range.offset) return { bytes: async () => new Uint8Array(0) };
          throw error;
        });
        return { bytes: file && (await file.bytes()) };
      }),
    delete: (keys) => attempt("delete", keys[0] ?? "", () => binding.delete(keys).then(() => ({}))),
    list: (prefix, after) =>
      attempt("list", prefix, async () => {
        const { objects, truncated } = await binding.list({ prefix, ...(after && { startAfter: after }) });
        return { keys: objects.map(({ key }) => key), more: truncated };
      }),
  };
}
