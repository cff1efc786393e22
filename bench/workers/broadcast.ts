import { DurableObject } from "cloudflare:workers";

/** The same length as a gateway's cursor for most of a run. */
const cursor = "b1.enam.0123456789ab..100.0.1000000";

/**
 * The minimum needed to send readings to sockets: one string for all of them. No parsing, matching, storage or pacing.
 */
export class Room extends DurableObject {
  override fetch(): Response {
    const { 0: client, 1: server } = new WebSocketPair();
    this.ctx.acceptWebSocket(server);
    server.send('{"type":"subscribed"}');
    return new Response(null, { status: 101, webSocket: client });
  }

  broadcast(ndjson: string): void {
    const readings = `[${ndjson.replaceAll("\n", ",")}]`;
    const frame = `{"type":"readings","id":"default","cursor":"${cursor}","readings":${readings}}`;
    for (const socket of this.ctx.getWebSockets()) socket.send(frame);
  }

  override webSocketMessage(): void {}

  override webSocketClose(): void {}
}

export default {
  async fetch(request: Request, env: { ROOM: DurableObjectNamespace<Room> }): Promise<Response> {
    const room = env.ROOM.getByName("room");
    if (request.method === "GET") return room.fetch(request);
    await room.broadcast(await request.text());
    return new Response(null, { status: 204 });
  },
};
