// The view of the last apply and of recent changes.

import { ifOffered } from './api.js';
import { badge, card, clock, count, h, note, objectLink, plural, put, show } from './dom.js';
import { live } from './live.js';
import { spell, viewValue } from './value.js';

const tones = { add: 'good', added: 'good', remove: 'bad', removed: 'bad', replace: 'warn', gap: 'warn', update: 'accent', value: 'accent' };

function step(s, applied) {
  const exists = s.action !== (applied ? 'remove' : 'add');
  const subject = !s.path ? h('span.value', `module ${s.module}`) : exists ? objectLink(s.path) : h('span.value', s.path);
  const side = text => (text ? h('span.value', text) : h('span.none', 'nothing'));
  const values = s.action === 'keep' ? [side(s.old), ', set by hand; otherwise ', side(s.new)] : [side(s.old), ' → ', side(s.new)];
  return h('div.change', badge(s.action, tones[s.action]), h('div',
    subject, h('span.type', ` ${s.property ?? s.type ?? ''} `), (s.old || s.new) && values, s.reason && h('p.about', s.reason)));
}

function lastApply(status) {
  if (!status) return note(live.kin ? 'This program takes no documents, so it has no applies.' : `${live.server} has no applies, and reports events but not changes of values.`);
  const { 'last-time': time, 'last-plan': plan, 'last-error': error, 'last-steps': total } = status;
  if (!time) return card('Last apply', null, h('p.empty', 'No document has been applied.'));
  const steps = plan?.steps ?? [];
  const outcome = plan?.applied ? badge('applied', error ? 'warn' : 'good') : badge(plan ? 'rolled back' : 'refused', 'bad');
  const totals = [[status.applied, 'applied'], [status.refused, 'refused'], [status.failed, 'rolled back'], [status.conflicts, 'in conflict']]
    .filter(([n]) => n > 0).map(([n, name]) => `${count(n)} ${name}`);
  return card(['Last apply', outcome], `${clock(time)} · revision ${status.revision} · so far ${totals.join(', ')}`,
    error && h('p.empty.error', error),
    h('div.steps', steps.map(s => step(s, plan.applied))),
    steps.length === 0 && !error && h('p.empty', 'It changed nothing.'),
    total > steps.length && h('p.empty', `and ${plural(total - steps.length, 'more step')}`));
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
    // The states that come with an addition or a removal are not worth lines.
    const moved = new Set(live.records.filter(r => r.type).map(r => r.path));
    const records = live.records.filter(r => r.kind !== 'state' || !moved.has(r.path));
    if (rows.size === 0 || rows.keys().next().value !== records[0]) {
      rows = new Map(records.map(r => [r, rows.get(r) ?? recordRow(r)]));
      put(journal, rows.size > 0 ? [...rows.values()] : h('p.empty', 'Nothing has changed since the inspector was opened.'));
    }
    show(apply, await ifOffered('applies'), lastApply);
  }
  return { title: 'Changes', nodes: [h('div.head', h('h1', 'Changes')), apply, card('Recent changes', 'newest first', journal)], refresh };
}
