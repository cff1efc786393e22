import { describe, expect, test } from "vitest";

/** `mistakes` lists, by code, SQL in which ▸ marks where the error must point, with a part of its message. */
export function testMistakes(mistakes, compile) {
  describe.each(Object.keys(mistakes))("%s", (code) => {
    test.each(mistakes[code].map(([marked, message]) => ({ marked, message })))("$marked", ({ marked, message }) => {
      const before = marked.split("▸")[0].split("\n");
      expect(compile(marked.replace("▸", ""))).toEqual({
        ok: false,
        code,
        message: expect.stringContaining(message),
        line: before.length,
        column: [...before.at(-1)].length + 1,
      });
    });
  });
}
