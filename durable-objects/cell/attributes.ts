import { AttributeReader } from "../../cluster/attributes/reader.ts";
import type { DirectoryHolder } from "../../cluster/directory/editor.ts";
import { failureOf } from "../../cluster/errors.ts";
import type { AttributesVersion } from "../../core/protocol/metadata/attributes.ts";
import { type Port, promptDeadlineMs } from "../../runtime/port.ts";

/** As `AttributeReader.of`. Each call is tried once, since the leaf's pumps retry, and its parcels find a successor. */
export function leafAttributes(
  port: Port,
  holder: DirectoryHolder,
  attributes: AttributesVersion | undefined,
  fields?: readonly string[],
): AttributeReader | undefined {
  return AttributeReader.of(
    port,
    { incarnation: holder.directory.incarnation, attributes },
    fields,
    async (request) => {
      const reply = await port.call(
        "rendezvous",
        holder.directory.rendezvous,
        "findAttributes",
        request,
        3 * promptDeadlineMs,
      );
      if (!reply.ok) throw failureOf(reply);
      return reply;
    },
  );
}
