// The view of the recent applies, each with its plan.

import { ask, ifOffered, unbounded } from './api.js';
import { badge, card, clock, disclosure, h, note, plural, show } from './dom.js';
import { live } from './live.js';
import { here } from './place.js';
import { stepList, totalBadges } from './plan.js';
import { href } from './route.js';

const outcomes = { refused: 'refused', failed: 'undone', conflict: 'in conflict' };

let known = {}; // the history is large, so it is read again only after an apply

// readHistory yields the applies, newest first, or null where there are none to be had.
export async function readHistory() {
  const version = `${live.connection} ${live.lastApply}`;
  if (known.version !== version) known = { version, entries: (await ifOffered('history'))?.reverse() ?? null };
  return known.entries;
}

export const noHistory = () => note(live.kin ? 'This program keeps no history of applies.' : `${live.server} has no applies.`);

const unkeptSteps = e => Object.values(e.totals ?? {}).reduce((sum, n) => sum + n, 0) - e.steps.length;

// lastChangeOf returns the apply that last changed the object at path or rebuilt an owner of it, if the history tells.
export function lastChangeOf(history, path) {
  const touches = s => (s.path === path ? s.action !== 'keep' && s.action !== 'restart' : s.action === 'replace' && path.startsWith(`${s.path}/`));
  const e = history.find(e => e.restorable && (e.steps.some(touches) || unkeptSteps(e) > 0));
  return e?.steps.some(touches) ? { revision: e.revision, time: e.time } : undefined;
}

function outcome(e) {
  if (e.outcome !== 'applied') return badge(outcomes[e.outcome], 'bad');
  return e.restorable ? badge(`revision ${e.revision}`, e.error ? 'warn' : 'good') : badge('no change');
}

const summary = e => [
  h('time', clock(e.time)), outcome(e), h('span.source', e.source), h('span.totals', totalBadges(e.totals ?? {})),
  e.error && h('span.brief.error', e.error),
];

function particulars(e, revision) {
  return [
    e.error && h('p.empty.error', e.error),
    stepList(`the steps of ${e.time}`, e.steps, e.outcome === 'applied'),
    e.steps.length === 0 && !e.error && h('p.empty', 'It changed nothing.'),
    unkeptSteps(e) > 0 && h('p.empty', `and ${plural(unkeptSteps(e), 'more step')}, which the program does not keep`),
    live.rollback && e.restorable && e.revision !== revision &&
      h('p.empty', h('a.back', { href: href('rollback', e.revision) }, `Plan a rollback to revision ${e.revision} →`)),
  ];
}

// applyRows draws the newest applies. That whose time is openAt is open until the reader says otherwise.
export function applyRows(history, openAt) {
  if (history.length === 0) return h('p.empty', 'No document has been applied.');
  return history.map(e => h('div.apply', { 'data-revision': e.restorable && e.revision },
    disclosure(`the apply of ${e.time}`, e.time === openAt, summary(e), () => particulars(e, history[0].revision))));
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

export const noRollback = () => note('Nothing can be rolled back here. To allow it, start the inspector with ',
  '--web-rollback (for run), --rollback (for web) or Options.Rollback (in Go).');

// historyView opens the apply that made a revision or, without one, the newest.
export function historyView(revision) {
  const [body, download] = [h('div.applies'), downloader()];
  const state = here;
  let openAt;
  function draw(history) {
    if (!history) return noHistory();
    return [card('Applies', 'newest first', applyRows(history, openAt)), !live.rollback && noRollback()];
  }
  async function refresh() {
    download.hidden = !live.revision;
    const history = await readHistory();
    const first = !openAt;
    openAt ??= history?.find(e => !revision || (e.restorable && String(e.revision) === revision))?.time;
    show(body, [history?.map(e => e.time), live.rollback], () => draw(history));
    if (first && revision && !state.scroll.main) body.querySelector('[open]')?.scrollIntoView({ block: 'nearest' });
  }
  return { title: 'History', nodes: [h('div.head.split', h('h1', 'History'), download), body], refresh };
}
