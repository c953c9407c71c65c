// Long lists, a page at a time.

import { count, h, show } from './dom.js';
import { here } from './place.js';

export const pageSize = 50;

const lastOffset = total => Math.max(0, Math.ceil(total / pageSize) - 1) * pageSize;

// offsetOf returns where the reader is in the named list of this view.
const offsetOf = (name, total = Infinity) => Math.min(here.offsets[name] ?? 0, lastOffset(total));

// readPage awaits read(offset), which yields {total} or null, for the reader's page of the named list.
export async function readPage(name, read) {
  const offset = offsetOf(name);
  const page = await read(offset);
  return page && offset !== offsetOf(name, page.total) ? read(offsetOf(name, page.total)) : page; // the list has shrunk
}

// pager returns the buttons of a list, unless it fits a page. They call turned().
export function pager(name, total, turned) {
  const [offset, last] = [offsetOf(name, total), lastOffset(total)];
  const button = (text, label, to) => h('button.quiet', {
    type: 'button', 'aria-label': `${label} page of ${name}`, disabled: to < 0 || to > last || to === offset,
    onclick() {
      here.offsets[name] = to;
      turned();
    },
  }, text);
  return total > pageSize && h('p.pager', button('«', 'first', 0), button('‹', 'previous', offset - pageSize),
    `${count(offset + 1)}–${count(Math.min(total, offset + pageSize))} of ${count(total)}`,
    button('›', 'next', offset + pageSize), button('»', 'last', last));
}

// paged fills el with a page of items, each drawn by line.
export function paged(el, name, items, line) {
  const draw = () => show(el, offsetOf(name, items.length), offset =>
    [items.slice(offset, offset + pageSize).map(line), pager(name, items.length, draw)]);
  draw();
  return el;
}
