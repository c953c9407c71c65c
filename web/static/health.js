// Health. Each condition has a shape and a word as well as a colour.

import { clock, disclosure, h, join, objectLink, plural } from './dom.js';
import { href } from './route.js';

export const signs = { ok: '✓', degraded: '!', failed: '×' };

const mark = condition => h(`span.mark.${condition}`, { 'aria-hidden': 'true' }, signs[condition]);

export const healthBadge = (condition, text = condition) => h(`span.badge.health.${condition}`, { title: condition }, mark(condition), text);

// entryHealth marks an entry of the tree that is not ok, or has something below it that is not.
export function entryHealth({ condition, below }) {
  if (condition) return healthBadge(condition);
  const label = `something below it is ${below}`;
  return below && h(`span.badge.health.below.${below}`, { role: 'img', title: label, 'aria-label': label }, mark(below), 'below');
}

export const healthFacts = health => [
  health.since && `since ${clock(health.since)}`,
  health.optional && 'optional',
  health.restarts > 0 && plural(health.restarts, 'restart'),
  health['next-attempt'] && `next attempt at ${clock(health['next-attempt'])}`,
].filter(Boolean).join(' · ');

const cause = health => health.cause && h('p.cause', health.cause);

// healthLine is one line high whatever the health, so that a failure moves no control below it.
export function healthLine(health) {
  if (!health) return null;
  const facts = healthFacts(health);
  return disclosure('health', false, [healthBadge(health.condition), h('span.brief', health.cause ?? facts)],
    () => [cause(health), h('p.about', health.cause ? facts : 'It has reported nothing wrong.')]);
}

// unhealthyRow draws an entry of kin-health, with the apply that last changed it if that is known.
export function unhealthyRow(e) {
  return h('div.change', { 'data-path': e.path }, healthBadge(e.condition), h('div',
    objectLink(e.path), h('span.type', ` ${e.type} `), h('a.about', { href: href('logs', e.path) }, 'logs →'),
    cause(e),
    h('p.about', healthFacts(e),
      e.changed && [' · last changed by ', h('a', { href: href('history', e.changed.revision) }, `revision ${e.changed.revision}`), ` at ${clock(e.changed.time)}`]),
    e.dependents && h('p.about', 'needed by ', join(e.dependents.map(path => objectLink(path)), ', '), e['more-dependents'] && ' and more')));
}
