// Shortening texts so that those that differ still look different.

import { h } from './dom.js';

const reach = 10; // how far back a piece may start in order to begin with a word
const short = 7; // a piece that is not worth cutting

function sharedLength(a, b) {
  let n = 0;
  while (n < a.length && a[n] === b[n]) n++;
  return n;
}

function wordStart(text, at) {
  const from = Math.max(0, at - reach);
  const start = from + text.slice(from, at).search(/[^\p{L}\p{N}][\p{L}\p{N}]*$/u) + 1;
  return /[\udc00-\udfff]/.test(text[start] ?? '') ? start - 1 : start;
}

// forks returns, for each of the sorted texts, where it parts from those before it.
function forks(sorted) {
  let points = [];
  return sorted.map((text, i) => {
    const shared = sharedLength(text, sorted[i - 1] ?? '');
    return (points = [...points.filter(at => at < shared), shared]);
  });
}

// piecesOf maps each text to pieces, which begin where it parts from the others.
export function piecesOf(texts) {
  const sorted = [...new Set(texts)].sort();
  const [before, after] = [forks(sorted), forks(sorted.toReversed()).reverse()];
  return new Map(sorted.map((text, i) => {
    const all = [...new Set([...before[i], ...after[i]].map(at => (at > 0 ? wordStart(text, at) : 0)))].sort((a, b) => a - b);
    const starts = all.filter((_, j) => j < 2 || j >= all.length - 2); // there is room for few
    return [text, starts.map((start, j) => text.slice(start, starts[j + 1])).filter(Boolean)];
  }));
}

// telling draws pieces. Short of room, each loses its own end, and the first loses most.
export const telling = (selector, pieces) =>
  h(`${selector}.telling`, pieces.map(piece => h(piece.length > short ? 'span.long' : 'span', piece)));
