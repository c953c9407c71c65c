// The steps of a plan, with their old and new values.

import { badge, count, h, objectLink } from './dom.js';
import { paged } from './pager.js';

const tones = { add: 'good', remove: 'bad', replace: 'warn', restart: 'warn', update: 'accent' };

export const side = text => (text ? h('span.value', text) : h('span.none', 'nothing'));

function step(s, applied) {
  const exists = s.action !== (applied ? 'remove' : 'add');
  const subject = !s.path ? h('span.value', `module ${s.module}`) : exists ? objectLink(s.path) : h('span.value', s.path);
  const values = s.action === 'keep' ? [side(s.old), ', set by hand; otherwise ', side(s.new)] : [side(s.old), ' → ', side(s.new)];
  return h('div.change', badge(s.action, tones[s.action]), h('div',
    subject, h('span.type', ` ${s.property ?? s.type ?? ''} `), (s.old || s.new) && values, s.reason && h('p.about', s.reason),
    s.values && h('p.value', s.values)));
}

export const totalBadges = totals => Object.entries(totals).map(([action, n]) => badge(`${count(n)} ${action}`, tones[action]));

// stepList draws steps a page at a time. The name tells the list from others in its view.
export const stepList = (name, steps, applied) => paged(h('div.steps'), name, steps, s => step(s, applied));
