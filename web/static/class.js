// The view of one class.

import { ask } from './api.js';
import { classBadges } from './classes.js';
import { census, countPlot, peak, sample, since } from './counts.js';
import { card, classLink, count, h, join, note, objectLink, plural, show } from './dom.js';
import { live } from './live.js';
import { methodCards } from './methods.js';
import { paged, pager, pageSize, readPage } from './pager.js';
import { timeAxis } from './plot.js';
import { propertyRow } from './properties.js';
import { href } from './route.js';
import { unwrap } from './value.js';

function heading(c) {
  return [
    h('p.crumbs', join([h('a', { href: '#classes' }, 'classes'), ...c.ancestry.toReversed().map(classLink)], ' / ')),
    h('h1', c.name, classBadges(c)),
    h('p.lineage', c.size > 0 && `${plural(c.size, 'byte')} an instance`, c.interfaces.map(name => h('a.badge', { href: href('class', name) }, name))),
    c.doc && h('p.doc', c.doc),
  ];
}

const relatives = (title, names) => names.length > 0 && card(title, count(names.length),
  paged(h('div.chips'), title, names, name => h('a.chip', { href: href('class', name) }, name)));

function members(c) {
  const choices = p => unwrap(p).enum && h('p.about', `one of ${unwrap(p).enum.join(', ')}`);
  return [
    c.properties.length > 0 && card('Properties', null, c.properties.map(p => propertyRow(p, choices(p)))),
    methodCards(c),
    c.fields?.length > 0 && card('Fields', 'offset and size in bytes', c.fields.map(f => h('div.field',
      h('span.number', count(f.offset)), h('span.number', count(f.size)), h('span.name', f.name), h('span.value', { title: f.encoding }, f.type), classLink(f.declarer)))),
    relatives('Subclasses', c.subclasses),
    relatives('Implemented by', c.implementers ?? []),
    !live.kin && !c.interface && note(`${live.server} lists a class’s properties only by making an instance, so they are left out here. Its objects show them.`),
  ];
}

function instances({ entries, total }, turned) {
  return total > 0 && card('In this tree', count(total), h('div.links', h('div',
    entries.map(e => h('p', objectLink(e.path), h('span.type', ` ${e.type}`))),
    pager('instances', total, turned))));
}

export function classView(name) {
  const [head, history, body, found] = [h('div.head'), h('div'), h('div'), h('div')];
  let drawnAt;
  async function listInstances() {
    const page = await readPage('instances', offset => ask('search', { type: name, offset, limit: pageSize }));
    show(found, page, () => instances(page, () => listInstances().catch(() => {}))); // the next refresh reports it
  }
  async function refresh() {
    if (!drawnAt) await sample();
    const time = census.time;
    if (drawnAt === time) return;
    const { instances: now, ...c } = await ask('class', { typename: name });
    show(head, c, heading);
    show(history, time, () => !c.abstract && !c.interface && card(plural(now, 'instance'), `peak ${count(peak(name))}`,
      h('div.history', countPlot(name), timeAxis(since(), time))));
    show(body, { ...c, write: live.write }, members);
    await listInstances();
    drawnAt = time;
  }
  return { title: name, nodes: [head, history, body, found], refresh };
}
