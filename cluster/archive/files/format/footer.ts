import {
  CompressionCodecs,
  ConvertedTypes,
  Encodings,
  FieldRepetitionTypes,
  ParquetTypes,
} from "hyparquet/src/constants.js";
import { ByteWriter } from "hyparquet-writer/src/bytewriter.js";
import { serializeTCompactProtocol } from "hyparquet-writer/src/thrift.js";
import { elements, type FileColumn } from "./column.ts";
import type { Chunk } from "./encode-chunk.ts";

/** "PAR1", with which a file starts and ends. */
export const magic = () => Uint8Array.of(0x50, 0x41, 0x52, 0x31);

/**
 * Describes a file while its row groups are written. Each is serialised at once, because as objects a long export's
 * would not fit in memory. Fields are numbered as in parquet.thrift.
 */
export class Footer {
  /** The size of the row groups' descriptions so far. */
  byteLength = 0;
  readonly #columns: readonly FileColumn[];
  readonly #groups: Uint8Array[] = [];
  #rowCount = 0;
  #offset = magic().length;

  constructor(columns: readonly FileColumn[]) {
    this.#columns = columns;
  }

  /** The chunks, one for each column, must come next in the file. */
  addGroup(chunks: readonly Chunk[], rowCount: number): void {
    const group = serialised({
      field_1: chunks.map((chunk, index) => this.#describe(chunk, this.#columns[index]!, rowCount)),
      field_2: BigInt(chunks.reduce((sum, chunk) => sum + chunk.uncompressedBytes, 0)),
      field_3: BigInt(rowCount),
    });
    this.#groups.push(group);
    this.byteLength += group.length;
    this.#rowCount += rowCount;
  }

  /** The rest of the file, in pieces. */
  finish(metadata: Record<string, string> = {}): Uint8Array[] {
    const schema = this.#columns.map(({ name, kind }) => {
      const element = elements[kind];
      return {
        field_1: ParquetTypes.indexOf(element.type),
        field_3: FieldRepetitionTypes.indexOf("OPTIONAL"),
        field_4: name,
        field_6: "converted_type" in element ? ConvertedTypes.indexOf(element.converted_type) : undefined,
      };
    });
    const root = { field_4: "readings", field_5: schema.length };
    const head = serialised({ field_1: 1, field_2: [root, ...schema], field_3: BigInt(this.#rowCount) });
    // In place of the head's stop byte: "the next field is a list", "of structs, whose count follows".
    const list = new ByteWriter(8);
    list.appendBytes(Uint8Array.of(0x19, 0xfc));
    list.appendVarInt(this.#groups.length);
    // Thrift stores each field's number as a step from the one before, so these go on from the list's 4.
    const pairs = Object.entries(metadata).map(([key, value]) => ({ field_1: key, field_2: value }));
    const tail = serialised({
      field_1: pairs.length > 0 ? pairs : undefined,
      field_2: "bridgenet",
      field_3: schema.map(() => ({ field_1: {} })),
    });
    const pieces = [head.subarray(0, -1), list.getBytes(), ...this.#groups, tail];
    const length = Uint32Array.of(pieces.reduce((sum, piece) => sum + piece.length, 0));
    return [...pieces, new Uint8Array(length.buffer), magic()];
  }

  #describe(chunk: Chunk, { name, kind }: FileColumn, rowCount: number) {
    const start = this.#offset;
    this.#offset += chunk.bytes.length;
    return {
      field_2: 0n,
      field_3: {
        field_1: ParquetTypes.indexOf(elements[kind].type),
        field_2: [...new Set(["PLAIN", "RLE", chunk.encoding] as const)].map((used) => Encodings.indexOf(used)),
        field_3: [name],
        field_4: CompressionCodecs.indexOf(chunk.gzipped ? "GZIP" : "UNCOMPRESSED"),
        field_5: BigInt(rowCount),
        field_6: BigInt(chunk.uncompressedBytes),
        field_7: BigInt(chunk.bytes.length),
        field_9: BigInt(start + chunk.dictionaryBytes),
        field_11: chunk.dictionaryBytes > 0 ? BigInt(start) : undefined,
        field_12: chunk.bounds && { field_3: 0n, field_5: chunk.bounds[1], field_6: chunk.bounds[0] },
      },
    };
  }
}

function serialised(struct: Parameters<typeof serializeTCompactProtocol>[1]): Uint8Array {
  const writer = new ByteWriter();
  serializeTCompactProtocol(writer, struct);
  return writer.getBytes().slice();
}
