import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    maxWorkers: 2,
    // Generous, because these only catch hangs: no test asserts a timing.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
