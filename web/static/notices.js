// What the reader must hear of in any view: unsaved edits, and applies that are rejected or on trial.
// They appear at the foot of the page, so that nothing moves under the pointer.

import { clock, h, objectLink, show } from './dom.js';
import { unsaved } from './editor.js';
import { live } from './live.js';
import { place } from './place.js';
import { currentRoute } from './route.js';

const seen = place('notices', { rejected: '' });

const action = (text, act) => h('button.quiet', { onclick() { act(); showNotices(); } }, text);

function draw({ edits, rejected, trial }) {
  return [
    edits.map(({ key, path, name }) => h('p.notice.warn',
      h('span', `Your edit of ${name} in `, objectLink(path), ' is not saved.'),
      action('Drop it', () => unsaved.get(key)?.revert()))),
    trial && h('p.notice.warn', h('span', `Revision ${trial.revision} is on trial. Unless it is confirmed by ${clock(trial.deadline)}, revision ${trial.fallback} comes back.`)),
    rejected && h('p.notice.bad',
      h('span', h('a', { href: '#history' }, `An apply was rejected at ${clock(rejected.time)}`), `: ${rejected.error}`),
      action('Dismiss', () => { seen.rejected = rejected.time; })),
  ];
}

export function showNotices() {
  if (currentRoute().view === 'history' && live.rejected) seen.rejected = live.rejected.time;
  show(document.getElementById('notices'), {
    edits: [...unsaved].filter(([, editor]) => !editor.el.isConnected).map(([key, { path, name }]) => ({ key, path, name })),
    rejected: live.rejected?.time !== seen.rejected && live.rejected,
    trial: live.trial,
  }, draw);
}
