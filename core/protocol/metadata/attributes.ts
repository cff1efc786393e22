import type { TimeSpan } from "../../archive/spans.ts";
import type { FieldType } from "../../batch/batch.ts";

/** Names one version of a stream's attributes. The values are at the rendezvous, and never change under a version. */
export interface AttributesVersion {
  /** Rises by one with each change. */
  version: number;
  fields: AttributeField[];
}

/** An attribute that some source has, or has had. */
export interface AttributeField {
  /** As it was first spelled. */
  name: string;
  types: FieldType[];
  /** The last version that changed it. */
  changedIn: number;
  /** Holds the times for which that version changed it. */
  changed: TimeSpan;
}
