import { gone, type Refusal } from "../../core/protocol/messages/reply.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { directoryName } from "../../core/protocol/names.ts";
import type { Caller } from "../../runtime/port.ts";
import { askRegister } from "../registers/requests.ts";

const fetchDeadlineMs = 4000;

/** The key of a directory, both in its register and where a role stores its copy. */
export const directoryKey = "directory";

/** One attempt to read a stream's directory. `gone` if the stream is deleted or being deleted. */
export async function fetchDirectory(
  caller: Caller,
  incarnation: string,
): Promise<{ ok: true; directory: Directory } | Refusal> {
  const name = directoryName(incarnation);
  const reply = await askRegister(caller, "directory", name, "read", { key: directoryKey }, fetchDeadlineMs);
  if (!reply.ok) return reply;
  const directory = reply.held?.value as Directory | null | undefined;
  return directory && !directory.deleted ? { ok: true, directory } : gone;
}
