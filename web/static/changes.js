// The view of the last apply and of recent changes.

import { ask, ifOffered, unbounded } from './api.js';
import { arrange, badge, card, clock, count, h, note, objectLink, plural, show } from './dom.js';
import { live } from './live.js';
import { spell, viewValue } from './value.js';

const tones = { add: 'good', added: 'good', remove: 'bad', removed: 'bad', replace: 'warn', gap: 'warn', restart: 'bad', update: 'accent', value: 'accent' };

function step(s, applied) {
  const exists = s.action !== (applied ? 'remove' : 'add');
  const subject = !s.path ? h('span.value', `module ${s.module}`) : exists ? objectLink(s.path) : h('span.value', s.path);
  const side = text => (text ? h('span.value', text) : h('span.none', 'nothing'));
  const values = s.action === 'keep' ? [side(s.old), ', set by hand; otherwise ', side(s.new)] : [side(s.old), ' → ', side(s.new)];
  return h('div.change', badge(s.action, tones[s.action]), h('div',
    subject, h('span.type', ` ${s.property ?? s.type ?? ''} `), (s.old || s.new) && values, s.reason && h('p.about', s.reason)));
}

function stepTotals(totals) {
  const badges = Object.entries(totals).map(([action, n]) => badge(`${count(n)} ${action}`, tones[action]));
  return badges.length > 0 && h('p.totals', badges);
}

// rejections leaves out the last apply, which has a card of its own.
function rejections(status) {
  const earlier = (status?.rejections ?? []).filter(r => r.time !== status['last-time']).reverse();
  return earlier.length > 0 && card('Rejected earlier', 'newest first',
    earlier.map(r => h('div.change', h('time', clock(r.time)), h('div.error', r.error))));
}

function downloader() {
  const error = h('span.error', { role: 'alert' });
  async function onclick() {
    try {
      const url = URL.createObjectURL(new Blob([await ask('document', {}, unbounded)], { type: 'application/yaml' }));
      h('a', { href: url, download: 'kin.yaml' }).click();
      setTimeout(() => URL.revokeObjectURL(url), 60000);
      error.textContent = '';
    } catch (refusal) {
      error.textContent = refusal.message;
    }
  }
  return h('p.download', error, h('button.plain', { onclick, title: 'The running tree, as kin dump gives it: without secrets' }, 'Download the document'));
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
    stepTotals(status['last-totals'] ?? {}),
    h('div.steps', { 'data-scroll': 'steps' }, steps.map(s => step(s, plan.applied))),
    steps.length === 0 && !error && h('p.empty', 'It changed nothing.'),
    total > steps.length && h('p.empty', `and ${plural(total - steps.length, 'more step')}, which the program does not keep`));
}

function detail(r) {
  const value = r['too-long'] ? h('span.none', 'a long value') : r.value === undefined ? h('span.none', 'no value to show') : viewValue(r.value);
  switch (r.kind) {
    case 'gap': return h('span.none', r.dropped ? `${spell(r.dropped)} changes came too fast to follow` : 'changes may have been missed here');
    case 'restart': return h('span.none', 'the program, or the inspector, was started again: what changed meanwhile is not known');
    case 'event': return [h('span.name', r.name), ' ', JSON.stringify(r.value) !== '{}' && value];
    case 'value': return [objectLink(r.path), h('span.type', ` ${r.name} `), value];
    case 'state': return [objectLink(r.path), h('span.type', ` ${r.state}`)];
    default: return [r.kind === 'removed' ? h('span.value', r.path) : objectLink(r.path), h('span.type', ` ${r.type}`)];
  }
}

const recordRow = r =>
  h('div.change', h('time', clock(r.at)), badge(r.kind, tones[r.kind]), h('div', detail(r), r.count > 1 && h('span.tally', `×${count(r.count)}`)));

export function changesView() {
  const [apply, rejected, journal, download] = [h('div.apply'), h('div.rejected'), h('div.journal'), downloader()];
  const start = h('p.empty', `The inspector began to watch at ${clock(live.began)}, and knows of no change before that.`);
  let rows = new Map();
  download.hidden = true;
  async function refresh() {
    // The states that come with an addition or a removal are not worth lines.
    const moved = new Set(live.records.filter(r => r.type).map(r => r.path));
    const records = live.records.filter(r => r.kind !== 'state' || !moved.has(r.path));
    rows = new Map(records.map(r => [r, rows.get(r) ?? recordRow(r)]));
    arrange(journal, rows.size > 0 ? [...rows.values()] : [start]);
    const status = await ifOffered('applies');
    download.hidden = !status;
    show(apply, status, lastApply);
    show(rejected, status, rejections);
  }
  const head = h('div.head.split', h('h1', 'Changes'), download);
  return { title: 'Changes', nodes: [head, apply, rejected, card('Recent changes', 'newest first', journal)], refresh };
}
