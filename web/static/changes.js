// The view of the last apply and of recent changes.

import { ifOffered } from './api.js';
import { badge, card, clock, count, h, note, objectLink, plural, put, show } from './dom.js';
import { live } from './live.js';
import { spell, viewValue } from './value.js';

const tones = { add: 'good', added: 'good', remove: 'bad', removed: 'bad', replace: 'warn', gap: 'warn', update: 'accent', value: 'accent' };

function step(s) {
  const side = value => (value === undefined ? h('span.none', 'unset') : viewValue(value));
  return h('div.change', badge(s.action, tones[s.action]), h('div',
    s.action === 'remove' || !s.path.startsWith('/') ? h('span.value', s.path) : objectLink(s.path), s.type && h('span.type', ` ${s.type}`),
    s.reason && h('p.about', s.reason),
    s.changes?.map(c => h('p', h('span.type', `${c.property} `), side(c.old), ' → ', side(c.new)))));
}

function lastApply(status) {
  if (!status) return note(live.kin ? 'This program takes no documents, so it has no applies.' : `${live.server} has no applies, and reports events but not changes of values.`);
  const { last, applies, revision } = status;
  if (!last) return card('Last apply', null, h('p.empty', 'No document has been applied.'));
  const steps = last.steps ?? [];
  const outcomes = Object.entries(applies).filter(([, n]) => n > 0).map(([outcome, n]) => `${count(n)} ${outcome}`);
  return card(['Last apply', badge(last.outcome, last.error ? 'bad' : 'good')],
    [`${clock(last.time)}, in ${last.duration}`, `revision ${revision}`, ...outcomes].join(' · '),
    last.error && h('p.empty.error', last.error),
    h('div.steps', steps.map(step)),
    steps.length === 0 && !last.error && h('p.empty', 'It changed nothing.'),
    last['total-steps'] > steps.length && h('p.empty', `and ${plural(last['total-steps'] - steps.length, 'more step')}`));
}

function detail(r) {
  const value = r['too-long'] ? h('span.none', 'a long value') : r.value === undefined ? h('span.none', 'no value to show') : viewValue(r.value);
  switch (r.kind) {
    case 'gap': return h('span.none', r.dropped ? `${spell(r.dropped)} changes came too fast to follow` : 'changes may have been missed here');
    case 'event': return [h('span.name', r.name), ' ', JSON.stringify(r.value) !== '{}' && value];
    case 'value': return [objectLink(r.path), h('span.type', ` ${r.name} `), value];
    case 'state': return [objectLink(r.path), h('span.type', ` ${r.state}`)];
    default: return [r.kind === 'removed' ? h('span.value', r.path) : objectLink(r.path), h('span.type', ` ${r.type}`)];
  }
}

const recordRow = r =>
  h('div.change', h('time', clock(r.at)), badge(r.kind, tones[r.kind]), h('div', detail(r), r.count > 1 && h('span.tally', `×${count(r.count)}`)));

export function changesView() {
  const [apply, journal] = [h('div.apply'), h('div.journal')];
  let rows = new Map();
  async function refresh() {
    if (rows.size === 0 || rows.keys().next().value !== live.records[0]) {
      rows = new Map(live.records.map(r => [r, rows.get(r) ?? recordRow(r)]));
      put(journal, rows.size > 0 ? [...rows.values()] : h('p.empty', 'Nothing has changed since the inspector was opened.'));
    }
    show(apply, await ifOffered('applies'), lastApply);
  }
  return { title: 'Changes', nodes: [h('div.head', h('h1', 'Changes')), apply, card('Recent changes', 'newest first', journal)], refresh };
}
