/* Stand-ins for the services that alerts can notify. Each refuses what its documentation says that it refuses. */

export const routingKey = "0123456789abcdef0123456789abcdef";

const isText = (value, charactersMax) => typeof value === "string" && value !== "" && value.length <= charactersMax;

function jsonOf({ headers, body }) {
  try {
    return headers["content-type"] === "application/json" ? JSON.parse(body) : undefined;
  } catch {
    return undefined;
  }
}

/** `rates` lists [messages, in so many ms]. `read` gives the message, or something false if it is invalid. */
const rules = {
  slack: {
    rates: [[1, 1000]],
    accepted: 200,
    read: (request) => isText(jsonOf(request)?.text, 40_000) && jsonOf(request),
  },
  discord: {
    rates: [
      [5, 2000],
      [30, 60_000],
    ],
    accepted: 200,
    read: (request) => request.url.includes("wait=true") && isText(jsonOf(request)?.content, 2000) && jsonOf(request),
  },
  ntfy: {
    rates: [[60, 300_000]],
    accepted: 200,
    read: ({ url, body }) =>
      /\/[-\w]{1,64}$/.test(url) && body !== "" && Buffer.byteLength(body) <= 4096 && { text: body },
  },
  pagerduty: {
    rates: [[120, 60_000]],
    accepted: 202,
    read(request) {
      const event = jsonOf(request) ?? {};
      const { summary, source, severity, timestamp } = event.payload ?? {};
      const describes =
        isText(summary, 1024) &&
        isText(source, 255) &&
        ["critical", "error", "warning", "info"].includes(severity) &&
        !Number.isNaN(Date.parse(timestamp));
      const valid = event.event_action === "trigger" ? describes : event.event_action === "resolve";
      const fits = isText(event.dedup_key, 255) && Buffer.byteLength(request.body) <= 512_000;
      return valid && fits && event.routing_key?.length === 32 && event;
    },
  },
};

export class Service {
  /** The messages that it took, and the status of each that it did not. */
  messages = [];
  refusals = [];
  /** PagerDuty's open incidents, by their `dedup_key`. */
  incidents = new Map();
  #times = [];
  #rule;

  constructor(format) {
    this.#rule = rules[format];
  }

  get texts() {
    return this.messages.map((message) => message.text ?? message.content ?? message.payload?.summary);
  }

  answer(request, now) {
    const { rates, accepted, read } = this.#rule;
    const retryAfterMs = Math.max(
      ...rates.map(([count, perMs]) => (this.#times.at(-count) ?? -Infinity) + perMs - now),
    );
    const message = read(request);
    if (retryAfterMs > 0 || !message) {
      this.refusals.push(message ? 429 : 400);
      return message ? { status: 429, retryAfterMs } : { status: 400 };
    }
    this.#times.push(now);
    this.messages.push(message);
    if (message.event_action === "trigger") this.incidents.set(message.dedup_key, message.payload);
    if (message.event_action === "resolve") this.incidents.delete(message.dedup_key);
    return { status: accepted };
  }
}
