import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import { append } from "../../../core/lists.ts";
import {
  addTally,
  charactersOf,
  emptyTally,
  type Parcel,
  type ParcelPane,
  parcelPane,
} from "../../../core/protocol/data/parcel.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import type { Receipt, Shipment } from "../../../core/protocol/messages/messages.ts";
import type { Reply } from "../../../core/protocol/messages/reply.ts";
import type { Port } from "../../../runtime/port.ts";
import { Uplink } from "./uplink.ts";

/** How long an inner cell holds a parcel. Each level adds this delay, and calls its parent at most this often. */
const holdMsOf = (epochMs: number) => Math.min(250, epochMs / 4);

/** Children's shipments that will go up as one. Only parcels folded under the same queries can be merged. */
interface Round {
  shipments: Shipment[];
  characters: number;
  replies: Promise<Map<Shipment, Reply<Receipt>>>;
}

/** Holds children's parcels briefly, ships them as one, and passes the receipt down. It stores nothing. */
export class Relay {
  readonly #port: Port;
  readonly #holder: DirectoryHolder;
  readonly #uplink: Uplink;
  /** By folds version. */
  readonly #open = new Map<number, Round>();

  constructor(port: Port, holder: DirectoryHolder) {
    this.#port = port;
    this.#holder = holder;
    this.#uplink = new Uplink(port, holder);
  }

  async ship(shipment: Shipment): Promise<Reply<Receipt>> {
    const { foldsVersion } = shipment.parcel.manifest[0]!;
    const characters = charactersOf(shipment.parcel.panes);
    const open = this.#open.get(foldsVersion);
    const round = open && open.characters + characters <= sizes.messageBytes ? open : this.#newRound(foldsVersion);
    round.shipments.push(shipment);
    round.characters += characters;
    const reply = (await round.replies).get(shipment)!;
    const { directory } = this.#holder;
    return reply.ok ? { ...reply, directory: shipment.directoryVersion < directory.version ? directory : null } : reply;
  }

  #newRound(foldsVersion: number): Round {
    const shipments: Shipment[] = [];
    const replies = this.#port.sleep(holdMsOf(this.#holder.tuning.epochMs)).then(() => {
      if (this.#open.get(foldsVersion) === round) this.#open.delete(foldsVersion);
      return this.#send(shipments);
    });
    const round: Round = { shipments, characters: 0, replies };
    this.#open.set(foldsVersion, round);
    return round;
  }

  /** One child out of sequence gets the whole parcel refused. That child is answered, and the rest retry at once. */
  async #send(shipments: Shipment[]): Promise<Map<Shipment, Reply<Receipt>>> {
    const replies = new Map<Shipment, Reply<Receipt>>();
    for (let pending = shipments; pending.length > 0; ) {
      const parcel = merged(pending.map((shipment) => shipment.parcel));
      const reply = await this.#uplink.ship(parcel, Math.max(...pending.map(({ deadlineMs }) => deadlineMs)));
      const ledger = new Map(reply.ok ? parcel.manifest.map(({ leaf }, index) => [leaf, reply.ledger[index]!]) : []);
      let end = 0;
      for (const shipment of pending) {
        const own = [end, end + shipment.parcel.manifest.length] as const;
        end = own[1];
        replies.set(
          shipment,
          reply.ok ? { ...reply, ledger: reply.ledger.slice(...own), stable: reply.stable.slice(...own) } : reply,
        );
      }
      const again = reply.ok && !reply.applied ? inStep(pending, ledger) : [];
      // If all are in sequence, the parcel was refused for out-of-date folds, and a retry would not help.
      pending = again.length < pending.length ? again : [];
    }
    return replies;
  }
}

/** The shipments that follow on from the ledger, in order. Advances `ledger` past them. */
function inStep(shipments: Shipment[], ledger: Map<number, number>): Shipment[] {
  return shipments.filter(({ parcel: { manifest } }) => {
    const follows = manifest.every(({ leaf, after }) => after === ledger.get(leaf));
    if (follows) for (const { leaf, through } of manifest) ledger.set(leaf, through);
    return follows;
  });
}

function merged(parcels: Parcel[]): Parcel {
  if (parcels.length === 1) return parcels[0]!;
  const tally = emptyTally();
  const byPlace = new Map<string, ParcelPane[]>();
  for (const parcel of parcels) {
    addTally(tally, parcel.tally);
    for (const pane of parcel.panes) append(byPlace, `${pane.fold}/${pane.start}`, pane);
  }
  const panes = Array.from(byPlace.values(), ([first, ...rest]) => {
    if (rest.length === 0) return first!;
    const partial = PartialAggregate.decode(first!.partial);
    for (const pane of rest) partial.merge(PartialAggregate.decode(pane.partial));
    return parcelPane(first!.fold, first!.start, partial);
  });
  return { manifest: parcels.flatMap(({ manifest }) => manifest), panes, tally };
}
