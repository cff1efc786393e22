import { DurableObject } from "cloudflare:workers";

/** Moves its alarm while workerd is waiting to deliver it. */
export class Sleeper extends DurableObject {
  #rung = Promise.withResolvers();

  async moveAlarm(toMs) {
    await this.ctx.blockConcurrencyWhile(async () => {
      await this.ctx.storage.setAlarm(Date.now() + 1);
      await scheduler.wait(100);
      await this.ctx.storage.setAlarm(Date.now() + toMs);
      await scheduler.wait(100);
    });
    await this.#rung.promise;
  }

  alarm() {
    this.#rung.resolve();
  }
}

export default {
  async fetch(request, { SLEEPER }) {
    await SLEEPER.get(SLEEPER.newUniqueId()).moveAlarm(Number(await request.text()));
    console.error("The alarm rang.");
    return new Response();
  },
};
