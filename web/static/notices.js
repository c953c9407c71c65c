// What the reader must hear of in any view: unsaved edits and rejected applies.
// They appear at the foot of the page, so that nothing moves under the pointer.

import { clock, h, objectLink, show } from './dom.js';
import { unsaved } from './editor.js';
import { live } from './live.js';
import { place } from './place.js';
import { currentRoute } from './route.js';

const seen = place('notices', { rejected: '' });

const action = (text, act) => h('button.quiet', { onclick() { act(); showNotices(); } }, text);

function draw({ edits, rejected }) {
  return [
    edits.map(({ key, path, name }) => h('p.notice.warn',
      h('span', `Your edit of ${name} in `, objectLink(path), ' is not saved.'),
      action('Drop it', () => unsaved.get(key)?.revert()))),
    rejected && h('p.notice.bad',
      h('span', h('a', { href: '#changes' }, `An apply was rejected at ${clock(rejected.time)}`), `: ${rejected.error}`),
      action('Dismiss', () => { seen.rejected = rejected.time; })),
  ];
}

export function showNotices() {
  if (currentRoute().view === 'changes' && live.rejected) seen.rejected = live.rejected.time;
  show(document.getElementById('notices'), {
    edits: [...unsaved].filter(([, editor]) => !editor.el.isConnected).map(([key, { path, name }]) => ({ key, path, name })),
    rejected: live.rejected?.time !== seen.rejected && live.rejected,
  }, draw);
}
