import { expect, test } from "vitest";
import { decode, read } from "./support.ts";

test("a repeats line goes on with the numbering of an earlier piece, and is no line of the body", () => {
  const whole = read("time,v\n1,1\n1,1\n2,2\nnever,0\n2,2\n1,1\n3,3\n1,1\n");
  const piece = read("#bridgenet-repeats 1:1 2:2\r\ntime,v\nnever,0\n2,2\n1,1\n3,3\n1,1\n");
  expect(piece.identities).toEqual(whole.identities.slice(3));
  expect(piece.problems).toMatchObject([{ index: 0, line: 2 }]);
});

test("equal readings that are listed with one number still differ", () => {
  expect(new Set(read("#bridgenet-repeats 0:5 1:5 2:0\ntime,v\n1,1\n1,1\n1,1\n").identities).size).toBe(3);
});

test.each(["1", "1:-1", "2:1 1:1", "1:1 1:2", "500000:1", "0:9999999999"])("%s is refused", (words) => {
  expect(decode(`#bridgenet-repeats ${words}\ntime,v\n1,1\n`)).toMatchObject({ status: 400, code: "bad_repeats" });
});
