// The view of the class hierarchy.

import { census, countPlot, growth, peak, sample, seriesOf } from './counts.js';
import { badge, count, h, note, plural, show } from './dom.js';
import { List } from './list.js';
import { live } from './live.js';
import { place } from './place.js';
import { href } from './route.js';

const filters = place('classes', { text: '', inUse: true });

// hierarchy lists, parents first, the wanted classes and their ancestors.
function hierarchy(classes, wanted) {
  const names = new Set(classes.map(c => c.name));
  const subclasses = Map.groupBy(classes, c => (names.has(c.parent) ? c.parent : null));
  const rows = [];
  function visit(c, depth) {
    const row = { ...c, depth, total: c.instances };
    const length = rows.push(row);
    for (const sub of subclasses.get(c.name) ?? []) row.total += visit(sub, depth + 1);
    if (rows.length === length && !wanted(c)) rows.pop();
    return row.total;
  }
  for (const c of (subclasses.get(null) ?? []).toSorted((a, b) => !b.interface - !a.interface)) visit(c, 0);
  return rows;
}

export const classBadges = c => [
  c.interface ? badge('interface') : c.abstract && badge('abstract'),
  c['user-creatable'] && badge('creatable', 'accent', 'documents and remote callers may create it'),
  c.module && badge(c.module, 'warn', 'from a loaded module'),
];

function row(c) {
  const concrete = !c.abstract && !c.interface;
  const grown = growth(c.name);
  return h('a.row', { href: href('class', c.name), title: c.doc, '--depth': c.depth, 'data-name': c.name },
    h('span.first', h('span.name', c.name), classBadges(c)),
    h('span.number.strong', concrete && count(c.instances)),
    h('span.number', c.total > c.instances && count(c.total)),
    h('span.number', concrete && c.size > 0 && `${count(c.size)} B`),
    h('span.spark', peak(c.name) > 0 && countPlot(c.name)),
    h(grown > 0 ? 'span.number.grown' : 'span.number', grown !== 0 && `${grown > 0 ? '+' : '−'}${count(Math.abs(grown))}`));
}

export function classesView() {
  let rows = [];
  let drawnAt;
  const tally = h('span.none');
  const lacks = h('div');
  const list = new List(h('div.classes', { 'data-scroll': 'classes' }), {
    fetch: (offset, limit) => ({ entries: rows.slice(offset, offset + limit), total: rows.length }),
    state: c => ({ ...c, time: seriesOf(c.name).length > 1 ? census.time : 0 }),
    key: c => c.name,
    row,
  });
  function filter(change) {
    const { text, inUse } = Object.assign(filters, change);
    rows = hierarchy(census.classes, c => (text ? c.name.toLowerCase().includes(text.toLowerCase()) : !inUse || peak(c.name) > 0));
    tally.textContent = `${count(rows.length)} of ${plural(census.classes.length, 'class', 'classes')}`;
    list.resize(rows.length); // at once, so that it can be scrolled back to where it was
    list.reload();
  }
  async function refresh() {
    if (!drawnAt) await sample();
    if (drawnAt !== census.time) filter();
    drawnAt = census.time;
    show(lacks, live.kin, kin => !kin && note(`${live.server} keeps no counts and gives no sizes. These count the objects in its tree.`));
  }
  const toolbar = h('div.toolbar',
    h('input', { type: 'search', placeholder: 'Filter classes', 'aria-label': 'Filter classes', value: filters.text, oninput: e => filter({ text: e.target.value.trim() }) }),
    h('label', h('input.switch', { type: 'checkbox', checked: filters.inUse, oninput: e => filter({ inUse: e.target.checked }) }), 'in use only'), tally);
  const columns = h('div.row.columns', h('span', 'Class'), ['Instances', 'With subclasses', 'Size'].map(t => h('span.number', t)),
    h('span.spark', 'Over time'), h('span.number', 'Change'));
  return { title: 'Classes', nodes: [h('div.head', h('h1', 'Classes')), toolbar, h('section.card.fill', columns, list.el), lacks], refresh };
}
