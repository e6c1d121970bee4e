// Lines up two texts.

// Beyond this many pairs of lines, they are matched by their numbers alone.
const maxPairs = 2_000_000;

/**
 * Returns rows {left, right, same} that take both lists of lines in order.
 * left and right are indexes, and one is absent where only the other has a line.
 */
export function align(a, b) {
  let start = 0;
  while (start < a.length && start < b.length && a[start] === b[start]) start++;
  let end = 0;
  while (start + end < Math.min(a.length, b.length) && a.at(-1 - end) === b.at(-1 - end)) end++;
  const matches = [
    ...Array.from({ length: start }, (_, i) => [i, i]),
    ...commonLines(a.slice(start, a.length - end), b.slice(start, b.length - end)).map(([i, j]) => [start + i, start + j]),
    ...Array.from({ length: end }, (_, i) => [a.length - end + i, b.length - end + i]),
  ];

  const rows = [];
  let [i, j] = [0, 0];
  for (const [left, right] of [...matches, [a.length, b.length]]) {
    while (i < left || j < right) rows.push({ left: i < left ? i++ : undefined, right: j < right ? j++ : undefined, same: false });
    if (left < a.length) rows.push({ left: i++, right: j++, same: true });
  }
  return rows;
}

// A longest common subsequence. A program that printed as many lines as expected got some wrong, and moved none.
function commonLines(a, b) {
  if (a.length === b.length || a.length * b.length > maxPairs) return a.flatMap((line, i) => (line === b[i] ? [[i, i]] : []));
  const width = b.length + 1;
  const longest = new Uint16Array((a.length + 1) * width);
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      const at = i * width + j;
      longest[at] = a[i] === b[j] ? longest[at + width + 1] + 1 : Math.max(longest[at + width], longest[at + 1]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < a.length && j < b.length; ) {
    if (a[i] === b[j]) pairs.push([i++, j++]);
    else if (longest[(i + 1) * width + j] >= longest[i * width + j + 1]) i++;
    else j++;
  }
  return pairs;
}

/** Splits line into what it shares with other at the start, its own middle, and what they share at the end. */
export function changedPart(line, other) {
  const [a, b] = [line, other].map((text) => text.match(/[\p{L}\p{N}_.]+|[^]/gu) ?? []);
  let [start, end] = [0, 0];
  while (start < a.length && a[start] === b[start]) start++;
  while (start + end < Math.min(a.length, b.length) && a.at(-1 - end) === b.at(-1 - end)) end++;
  return [a.slice(0, start), a.slice(start, a.length - end), a.slice(a.length - end)].map((words) => words.join(""));
}
