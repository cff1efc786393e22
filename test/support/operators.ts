import { localStoreOf } from "../../durable-objects/operator/replication/membership.ts";
import { Records } from "../../runtime/storage/records.ts";

const isPrimary = (object) =>
  (new Records(localStoreOf(object)).get("membership")?.operator ?? object.name) === object.name;

/** Every operator's objects that store something: primaries, standbys and any that are left over. */
export const operatorObjects = (world) =>
  world.cluster.objects.filter(({ role, store }) => role === "operator" && store.size > 0);

/** The objects that take themselves for an operator's primary. */
export const operators = (world) => operatorObjects(world).filter(isPrimary);
export const standbys = (world) => operatorObjects(world).filter((object) => !isPrimary(object));
