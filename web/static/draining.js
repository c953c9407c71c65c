// The view of objects that have left the tree but are not finalized, and of what holds each.

import { ifOffered } from './api.js';
import { card, classLink, clock, count, h, note, show } from './dom.js';
import { live } from './live.js';
import { pager, pageSize, readPage } from './pager.js';

// The path is no link, as whatever has it now is another object.
const straggler = s => h('div.change', h('time', { title: 'when it began to go down' }, clock(s.since)),
  h('div', h('span.value', s.path), ' ', classLink(s.type), h('p.reason', s.reason)));

function draw(page, turned) {
  if (!page) return note(`${live.server} does not report objects that are going down.`);
  return card('Not yet finalized', page.total > 0 ? `${count(page.total)} · those that hold up others first` : null,
    page.total > 0 ? page.entries.map(straggler) : h('p.empty', 'Every object that has left the tree is finalized.'),
    pager('objects', page.total, turned));
}

export function drainingView() {
  const body = h('div.draining');
  async function refresh() {
    const page = await readPage('objects', offset => ifOffered('draining', { offset, limit: pageSize }));
    show(body, page, () => draw(page, () => refresh().catch(() => {}))); // the next refresh reports it
  }
  const head = h('div.head', h('h1', 'Draining'), h('p.doc', 'An object that was removed or replaced stays whole until its users let go of it.'));
  return { title: 'Draining', nodes: [head, body], refresh };
}
