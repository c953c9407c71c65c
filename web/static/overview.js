// The first view: what is broken, what was applied, and what was set by hand.

import { ifOffered } from './api.js';
import { card, count, h, note, objectLink, show } from './dom.js';
import { healthBadge, unhealthyRow } from './health.js';
import { applyRows, lastChangeOf, noHistory, readHistory } from './history.js';
import { live } from './live.js';
import { pager, pageSize, readPage } from './pager.js';
import { side } from './plan.js';

const lastApplies = 5;

async function readHealth(offset) {
  const report = await ifOffered('health', { offset, limit: pageSize });
  return report && { ...report, total: report.failed + report.degraded };
}

export const healthTotals = (report, text) =>
  ['failed', 'degraded'].map(condition => report[condition] > 0 && healthBadge(condition, text(count(report[condition]), condition)));

function healthCard(report, turned) {
  if (!report) return note(`${live.server} does not report health.`);
  return card(['Health', report.total > 0 ? healthTotals(report, (n, condition) => `${n} ${condition}`) : healthBadge('ok')],
    h('a', { href: '#logs/' }, 'all logs →'),
    report.total > 0 ? report.entries.map(unhealthyRow) : h('p.empty', 'Nothing is failed or degraded.'),
    pager('unhealthy objects', report.total, turned));
}

const appliesCard = history =>
  (history ? card('Last applies', h('a', { href: '#history' }, 'history →'), applyRows(history.slice(0, lastApplies))) : noHistory());

const overrideRow = o => h('div.change', h('div',
  objectLink(o.path), h('span.type', ` ${o.property} `), side(o.value), h('span.type', ' instead of '), side(o.document)));

function overridesCard(page, turned) {
  return page && card('Values that differ from the document', page.total > 0 ? `${count(page.total)} · lost when the program exits` : null,
    page.total > 0 ? page.entries.map(overrideRow) : h('p.empty', 'Every value is as the document gives it.'),
    pager('values', page.total, turned));
}

export function overviewView() {
  const [health, applies, overrides] = [h('div.unhealthy'), h('div.applies'), h('div.overrides')];
  const turned = () => refresh().catch(() => {}); // the next refresh reports it
  async function refresh() {
    const [report, history, differing] = await Promise.all([
      readPage('unhealthy objects', readHealth),
      readHistory(),
      readPage('values', offset => ifOffered('overrides', { offset, limit: pageSize })),
    ]);
    for (const e of report?.entries ?? []) e.changed = lastChangeOf(history ?? [], e.path);
    show(health, report, () => healthCard(report, turned));
    show(applies, [history?.map(e => e.time), live.rollback], () => appliesCard(history));
    show(overrides, differing, () => overridesCard(differing, turned));
  }
  return { title: 'Overview', nodes: [h('div.head', h('h1', 'Overview')), health, applies, overrides], refresh };
}
