import { EventSource } from "eventsource";
import { expect, onTestFinished } from "vitest";
import { eventually, transcriptOf } from "../../support/server.ts";

/** Subscribes by Server-Sent Events until the test ends, and returns once the first frame has come. */
export async function listenTo(url, options?) {
  const source = new EventSource(url, options);
  onTestFinished(() => source.close());
  const frames = [];
  source.onmessage = ({ data, lastEventId }) => frames.push({ ...JSON.parse(data), lastEventId });
  await eventually(() => expect(frames).not.toEqual([]));
  return { source, ...transcriptOf(frames) };
}
