// The view of recent changes, as the inspector heard of them.

import { arrange, badge, card, clock, count, h, note, objectLink } from './dom.js';
import { healthBadge } from './health.js';
import { live } from './live.js';
import { spell, viewValue } from './value.js';

const tones = { added: 'good', removed: 'bad', gap: 'warn', restart: 'bad', value: 'accent' };

const side = (value, tooLong) => (tooLong ? h('span.none', 'a long value') : value !== undefined && viewValue(value));

function detail(r) {
  const [old, value] = [side(r.old, r['old-too-long']), side(r.value, r['too-long']) || h('span.none', 'no value to show')];
  switch (r.kind) {
    case 'gap': return h('span.none', r.dropped ? `${spell(r.dropped)} changes came too fast to follow` : 'changes may have been missed here');
    case 'restart': return h('span.none', 'the program, or the inspector, was started again: what changed meanwhile is not known');
    case 'event': return [h('span.name', r.name), ' ', JSON.stringify(r.value) !== '{}' && value];
    case 'value': return [objectLink(r.path), h('span.type', ` ${r.name} `), old && [old, ' → '], value];
    case 'health': return [objectLink(r.path), ' ', healthBadge(r.health.condition), r.health.cause && h('p.cause', r.health.cause)];
    case 'state': return [objectLink(r.path), h('span.type', ` ${r.state}`)];
    default: return [r.kind === 'removed' ? h('span.value', r.path) : objectLink(r.path), h('span.type', ` ${r.type}`)];
  }
}

const recordRow = r =>
  h('div.change', h('time', clock(r.at)), badge(r.kind, tones[r.kind]), h('div', detail(r), r.count > 1 && h('span.tally', `×${count(r.count)}`)));

export function changesView() {
  const journal = h('div.journal');
  const start = h('p.empty', `The inspector began to watch at ${clock(live.began)}, and knows of no change before that.`);
  let rows = new Map();
  async function refresh() {
    // The states that come with an addition or a removal are not worth lines.
    const moved = new Set(live.records.filter(r => r.type).map(r => r.path));
    const records = live.records.filter(r => r.kind !== 'state' || !moved.has(r.path));
    rows = new Map(records.map(r => [r, rows.get(r) ?? recordRow(r)]));
    arrange(journal, rows.size > 0 ? [...rows.values()] : [start]);
  }
  const lacks = !live.kin && note(`${live.server} reports events, but not changes of values.`);
  return { title: 'Changes', nodes: [h('div.head', h('h1', 'Changes')), lacks, card('Recent changes', 'newest first', journal)], refresh };
}
