// The view that shows the plan of a rollback, and then carries it out.

import { ask, unbounded } from './api.js';
import { consent } from './consent.js';
import { card, clock, h, put } from './dom.js';
import { noRollback } from './history.js';
import { live } from './live.js';
import { stepList, totalBadges } from './plan.js';

function planCard({ steps, source, made, revision }) {
  const totals = Object.fromEntries([...Map.groupBy(steps, s => s.action)].map(([action, same]) => [action, same.length]));
  return card(['Plan', totalBadges(totals)], `from revision ${revision} to ${source} of ${clock(made)}`, stepList('steps', steps, false));
}

function report({ revision, warning, failed = [], draining = [] }) {
  return [
    h('p', `Rolled back. The tree is now at revision ${revision}.`),
    [warning ?? [], failed].flat().map(text => h('p.error', text)),
    draining.map(text => h('p.status', `Still going down: ${text}`)),
  ];
}

export function rollbackView(subject) {
  const revision = Number(subject);
  const [steps, question] = [h('div.plan'), h('div')];
  const again = h('button.plain.again', { type: 'button', onclick: makePlan }, 'Plan again');
  const halt = (...why) => put(question, h('form.consent', why, h('p.controls', again)));
  let planned; // what the plan on show was made against

  function offer(plan) {
    if (plan.steps.every(s => s.action === 'keep')) return halt(h('p', 'It would change nothing.'));
    put(question, consent({
      warning: 'A rollback changes no file. Mend the document before the program next reads it.',
      label: `Roll back to revision ${revision}`,
      act: async () => report(await ask('rollback', { revision, at: plan.revision, made: plan.made }, unbounded)),
      cancel: () => { location.hash = '#history'; },
      afterwards: [again, h('a', { href: '#history' }, 'history →')],
    }));
  }
  async function makePlan() {
    const { connection } = live;
    planned = undefined;
    put(steps);
    put(question, h('p.empty', 'Planning…'));
    try {
      const plan = await ask('plan-rollback', { revision }, unbounded);
      planned = { connection, revision: plan.revision };
      put(steps, planCard(plan));
      offer(plan);
    } catch (error) {
      halt(h('p.error', error.message));
    }
  }
  // The plan never changes by itself, as the reader would consent to one that they had not read.
  async function refresh() {
    if (!planned || question.querySelector('.given') || (planned.connection === live.connection && planned.revision >= live.revision)) return;
    halt(h('p.status', planned.revision < live.revision ? `The tree has moved on to revision ${live.revision} since this plan.` : 'The connection has been lost since this plan.'));
    planned = undefined;
  }
  if (live.rollback) makePlan();
  else put(question, noRollback());
  const head = h('div.head', h('p.crumbs', h('a', { href: '#history' }, 'history')), h('h1', `Roll back to revision ${subject}`));
  return { title: 'Roll back', nodes: [head, steps, question], refresh };
}
