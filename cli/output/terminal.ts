import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { escapeControls } from "./text.ts";

/* All output goes through here: data to standard output, everything else to standard error, with controls escaped. */

const barWidth = 24;
const redrawMs = 100;
let progressDrawnAt: number | undefined;

/** Resolves once the lines are written, so that a slow reader slows the command instead of filling its memory. */
export function print(lines: readonly string[]): Promise<void> {
  return write(process.stdout, joined(lines));
}

/** Prints one value a line. The escapes that `escapeControls` adds are valid JSON. */
export function printJson(values: readonly unknown[]): Promise<void> {
  return print(values.map((value) => JSON.stringify(value)));
}

/** Passes a file's bytes on as they are, except to a terminal, where each of its lines has its controls escaped. */
export async function printBytes(chunks: AsyncIterable<Uint8Array> | Iterable<string>): Promise<void> {
  if (process.stdout.isTTY) for await (const line of createInterface(Readable.from(chunks))) await print([line]);
  else for await (const chunk of chunks) await write(process.stdout, chunk);
}

export function printStderr(...lines: string[]): void {
  void write(process.stderr, joined(lines));
}

export function warn(messages: readonly string[]): void {
  printStderr(...messages.map((message) => `warning: ${message}`));
}

/** Only on a terminal, and until the next output. With no `fraction`, there is a label and no bar. */
export function showProgress(fraction: number | undefined, label: string): void {
  if (!process.stderr.isTTY || (progressDrawnAt !== undefined && Date.now() - progressDrawnAt < redrawMs)) return;
  const line = fraction === undefined ? label : `${bar(Math.min(fraction, 1))}  ${label}`;
  process.stderr.write(`\r${line.slice(0, (process.stderr.columns || 80) - 1)}\x1b[K`);
  progressDrawnAt = Date.now();
}

export async function drain(): Promise<void> {
  await Promise.all([write(process.stdout, ""), write(process.stderr, "")]);
}

function bar(fraction: number): string {
  const filled = "█".repeat(Math.round(fraction * barWidth)).padEnd(barWidth, "░");
  return `${filled} ${String(Math.floor(fraction * 100)).padStart(3)}%`;
}

function joined(lines: readonly string[]): string {
  return lines.map((line) => `${escapeControls(line)}\n`).join("");
}

function write(stream: NodeJS.WriteStream, data: string | Uint8Array): Promise<void> {
  if (progressDrawnAt !== undefined) process.stderr.write("\r\x1b[K");
  progressDrawnAt = undefined;
  return new Promise((resolve) => stream.write(data, () => resolve()));
}
