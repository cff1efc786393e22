/** Measures the whole process's processor time, including the compiler's and the garbage collector's threads. */
export function timed<Value>(work: () => Value): { value: Value; processorMs: number } {
  const before = process.cpuUsage();
  const value = work();
  const { user, system } = process.cpuUsage(before);
  return { value, processorMs: (user + system) / 1000 };
}
