import type { Transfer } from "../../core/protocol/data/transfer.ts";
import { sizes } from "../../core/protocol/limits.ts";
import { cellName } from "../../core/protocol/names.ts";
import { never } from "../../core/protocol/time.ts";
import { ownerOf } from "../../core/tree/slots.ts";
import { cellOf } from "../../core/tree/tree.ts";
import type { Port } from "../../runtime/port.ts";
import { promptDeadlineMs } from "../../runtime/port.ts";
import type { PumpWork } from "../../runtime/pump.ts";
import { sortable, under } from "../../runtime/storage/keys.ts";
import type { Records } from "../../runtime/storage/records.ts";
import type { DirectoryHolder } from "../directory/editor.ts";
import { refreshDirectory } from "../directory/editor.ts";
import { partOf, slotsIn } from "./slots.ts";

const stateKey = "transfers";
const prefix = "transfer/";
const perCall = { transfers: 1024, bytes: sizes.batchBytes };

interface State {
  /** The last id given to a call, or to a stored transfer. */
  lastId: number;
  /** The call that may have been made. It carries the stored transfers up to the key `through`. */
  call: { id: number; to: number; through: string } | null;
}

/**
 * Delivers transfers to the leaves that own their slots, each exactly once. A call is repeated to the same leaf until
 * that answers, even if it has been deposed meanwhile, since it may have taken the call and will then pass it on. If
 * the leaf has retired, the tree says whether it did.
 */
export class TransferSender implements PumpWork {
  readonly #port: Port;
  readonly #records: Records;
  readonly #role: DirectoryHolder;
  readonly #whenStable: () => Promise<boolean>;
  readonly #from: number;
  readonly #state: State;
  #idle: boolean;

  /** `from` is the sender's id in the tree. If `records` are replicated, `whenStable` must wait for the standbys. */
  constructor(port: Port, records: Records, role: DirectoryHolder, from: number, whenStable = async () => true) {
    this.#whenStable = whenStable;
    this.#port = port;
    this.#records = records;
    this.#role = role;
    this.#from = from;
    this.#state = records.get<State>(stateKey) ?? { lastId: 0, call: null };
    this.#idle = this.#state.lastId === 0 || records.first(under(prefix)) === undefined;
  }

  get idle(): boolean {
    return this.#idle;
  }

  /** Stores transfers, in the caller's commit. */
  post(transfers: Transfer[]): void {
    if (transfers.length === 0) return;
    for (const transfer of transfers) this.#append(transfer);
    this.#idle = false;
    this.#save();
  }

  dueAt(): number {
    return this.#idle ? never : 0;
  }

  async send(): Promise<boolean> {
    const [port, role] = [this.#port, this.#role];
    const { id, to, through } = this.#state.call ?? this.#nextCall();
    if (!(await this.#whenStable())) return false;
    const { tree, incarnation, version: directoryVersion } = role.directory;
    const receiver = cellOf(tree, to);
    if (!receiver) return this.#endCall((tree.transferred?.[this.#from] ?? 0) >= id);
    const transfers = this.#records.keys(upTo(through)).map((key) => this.#read(key));
    const request = { from: this.#from, id, directoryVersion, transfers };
    const reply = await port.call("cell", cellName(incarnation, receiver), "transfer", request, 3 * promptDeadlineMs);
    if (reply.ok && this.#endCall(reply.taken)) return true;
    await refreshDirectory(port, role);
    return false;
  }

  /** Picks the owner of the oldest transfer. What the first transfers have for other leaves goes to the back. */
  #nextCall(): NonNullable<State["call"]> {
    const { owners } = this.#role.directory.tree;
    const keys = this.#records.keys(under(prefix), { limit: perCall.transfers });
    const to = ownerOf(owners, slotsIn(this.#read(keys[0]!))[0] ?? 0);
    let [through, bytes] = ["", 0];
    for (const key of keys) {
      if (bytes >= perCall.bytes) break;
      bytes += this.#records.sizeOf(key);
      through = key;
      const transfer = this.#read(key);
      const rest = partOf(transfer, (slot) => ownerOf(owners, slot) !== to);
      if (slotsIn(rest).length === 0) continue;
      const share = { ...partOf(transfer, (slot) => ownerOf(owners, slot) === to), counts: transfer.counts };
      if (share.counts || slotsIn(share).length > 0) this.#write(key, share);
      else this.#records.delete(key);
      this.#append(rest);
    }
    this.#state.call = { id: ++this.#state.lastId, to, through };
    this.#save();
    return this.#state.call;
  }

  #endCall(taken: boolean): boolean {
    if (taken) this.#records.deleteRange(upTo(this.#state.call!.through));
    this.#state.call = null;
    this.#idle = this.#records.first(under(prefix)) === undefined;
    this.#save();
    return taken;
  }

  #append(transfer: Transfer): void {
    this.#write(prefix + sortable(++this.#state.lastId), transfer);
  }

  #write(key: string, { readings, ...rest }: Transfer): void {
    if (readings) this.#records.put(key, { ...rest, readings: { ...readings, batch: undefined } }, readings.batch);
    else this.#records.put(key, rest);
  }

  #read(key: string): Transfer {
    const { value, bytes } = this.#records.read<Transfer>(key)!;
    // A view would take its whole record along in a call.
    return value.readings ? { ...value, readings: { ...value.readings, batch: bytes.slice() } } : value;
  }

  #save(): void {
    this.#records.put(stateKey, this.#state);
  }
}

const upTo = (key: string) => ({ from: prefix, to: `${key}!` });
