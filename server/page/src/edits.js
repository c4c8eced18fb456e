// Finds where two texts differ.
//
// What they share at both ends is set aside, and the rest is compared word by word, by Myers'
// algorithm. Think of a grid with one text's words across and the other's down: a step right drops a
// word, a step down adds one, and a diagonal step over equal words is free. Each round spends one
// more step, and keeps only the path that gets furthest on each diagonal. From "a b c" to "a x c y"
// the first path to the far corner drops "b", adds "x", and adds " y".

/** @typedef {[start: number, end: number]} Span */
/** @typedef {{ x: number, y: number, edit?: [side: number, word: number], last?: Path }} Path */

/** Texts that need more are so unlike that marking single words wouldn't help. */
const MAX_EDITS = 600;

const WORDS = /[\p{L}\p{N}]{1,24}|./gsu;

/**
 * Whether a cut here would split a character that takes two units.
 * @type {(text: string, at: number) => boolean}
 */
export const splits = (text, at) => (text.codePointAt(at - 1) ?? 0) > 0xffff;

/**
 * In each text, from its first difference to its last.
 * @type {(a: string, b: string) => Span[]}
 */
export function extent(a, b) {
  const most = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < most && a[head] === b[head]) head++;
  if (splits(a, head)) head--;
  while (tail < most - head && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  if (splits(a, a.length - tail)) tail--;
  return [a, b].map((text) => [head, text.length - tail]);
}

/**
 * In each text, the spans that the other lacks, in order.
 * @type {(a: string, b: string) => Span[][]}
 */
export function edits(a, b) {
  const outer = extent(a, b);
  const words = [a, b].map((text, side) => [...text.slice(...outer[side]).matchAll(WORDS)]);
  const [across, down] = words.map((matches) => matches.map(([word]) => word));
  const found = shortest(across, down);
  if (!found) return outer.map((span) => [span]);
  /** @type {Span[][]} */
  const spans = [[], []];
  for (let path = found; path.edit && path.last; path = path.last) {
    const [side, at] = path.edit;
    const start = outer[side][0] + words[side][at].index;
    const [end, [next]] = [start + words[side][at][0].length, spans[side]];
    if (next?.[0] === end) next[0] = start;
    else spans[side].unshift([start, end]);
  }
  return spans;
}

/** @type {(across: string[], down: string[]) => Path | undefined} */
function shortest(across, down) {
  /** @type {Path[]} */
  let paths = [{ x: 0, y: 0 }];
  while (paths.length <= MAX_EDITS) {
    for (const path of paths) {
      while (path.x < across.length && across[path.x] === down[path.y]) {
        path.x++;
        path.y++;
      }
      if (path.x === across.length && path.y === down.length) return path;
    }
    paths = Array.from({ length: paths.length + 1 }, (_, diagonal) => {
      const [left, above] = [paths[diagonal - 1], paths[diagonal]];
      return left && (!above || left.x >= above.x)
        ? { x: left.x + 1, y: left.y, edit: [0, left.x], last: left }
        : { x: above.x, y: above.y + 1, edit: [1, above.y], last: above };
    });
  }
}
