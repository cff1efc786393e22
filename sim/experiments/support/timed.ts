/** The whole process's time, so with that of the compiler's and the collector's threads. */
export function timed<Value>(work: () => Value): { value: Value; processorMs: number } {
  const before = process.cpuUsage();
  const value = work();
  const { user, system } = process.cpuUsage(before);
  return { value, processorMs: (user + system) / 1000 };
}
