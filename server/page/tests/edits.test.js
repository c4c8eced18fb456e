// Where two texts differ, on texts from fixed seeds.

import assert from "node:assert/strict";
import { test } from "node:test";
import { edits } from "../src/edits.js";

const marked = (a, b) =>
  edits(a, b).map((spans, side) => spans.map((span) => [a, b][side].slice(...span)));

const unmarked = (text, spans) =>
  spans.reduceRight((rest, [start, end]) => rest.slice(0, start) + rest.slice(end), text);

test("only what differs is marked, in whole characters", () => {
  assert.deepEqual(marked("a b c", "a x c y"), [["b"], ["x", " y"]]);
  assert.deepEqual(marked("a😀b", "a😁b"), [["😀"], ["😁"]]);
  assert.deepEqual(marked("", "new"), [[], ["new"]]);
});

test("what isn't marked is the same in both, however unlike they are", () => {
  let state = 1;
  const below = (limit) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % limit;
  };
  const pieces = ["a", "bc", " ", "\n", "😀", "😁", "é", ","];
  const text = (most) => Array.from({ length: below(most) }, () => pieces[below(8)]).join("");
  for (let round = 0; round < 500; round++) {
    const [a, b] = [0, 1].map(() => text(round % 50 ? 30 : 3000));
    const [left, right] = edits(a, b);
    assert.equal(unmarked(a, left), unmarked(b, right));
    assert.ok(
      marked(a, b)
        .flat()
        .every((part) => part.isWellFormed()),
    );
  }
});
