// The view of one class.

import { ask } from './api.js';
import { classBadges } from './classes.js';
import { census, peak, plot, sample, since } from './counts.js';
import { card, classLink, clock, count, dot, h, join, note, objectLink, plural, show } from './dom.js';
import { live } from './live.js';
import { methodCards } from './methods.js';
import { propertyRow } from './properties.js';
import { href } from './route.js';
import { unwrap } from './value.js';

const listed = 30;

function heading(c) {
  return [
    h('p.crumbs', join([h('a', { href: '#classes' }, 'classes'), ...c.ancestry.toReversed().map(classLink)], ' / ')),
    h('h1', dot(c.name), c.name, classBadges(c)),
    h('p.lineage', c.size > 0 && `${plural(c.size, 'byte')} an instance`, c.interfaces.map(name => h('a.badge', { href: href('class', name) }, name))),
    c.doc && h('p.doc', c.doc),
  ];
}

function members(c) {
  const choices = p => unwrap(p).enum && h('p.about', `one of ${unwrap(p).enum.join(', ')}`);
  return [
    c.properties.length > 0 && card('Properties', null, c.properties.map(p => propertyRow(p, choices(p)))),
    methodCards(c),
    c.fields?.length > 0 && card('Fields', 'offset and size in bytes', c.fields.map(f => h('div.field',
      h('span.number', count(f.offset)), h('span.number', count(f.size)), h('span.name', f.name), h('span.value', { title: f.encoding }, f.type), classLink(f.declarer)))),
    c.subclasses.length > 0 && card('Subclasses', count(c.subclasses.length),
      h('div.chips', c.subclasses.slice(0, 1000).map(name => h('a.chip', { href: href('class', name) }, dot(name), name)))),
    !live.kin && note(`${live.server} lists a class’s properties only by making an instance, so they are left out here. Its objects show them.`),
  ];
}

function instances({ entries, total }) {
  return total > 0 && card('In this tree', count(total), h('div.links', h('div',
    entries.map(e => h('p', objectLink(e.path), h('span.type', ` ${e.type}`))),
    total > entries.length && h('p.none', `and ${plural(total - entries.length, 'other')}`))));
}

export function classView(name) {
  const [head, history, body, found] = [h('div.head'), h('div'), h('div'), h('div')];
  let drawnAt;
  async function refresh() {
    if (!drawnAt) await sample();
    const time = census.time;
    if (drawnAt === time) return;
    const [{ instances: now, ...c }, page] = await Promise.all([ask('class', { typename: name }), ask('search', { type: name, limit: listed })]);
    show(head, c, heading);
    show(history, time, () => !c.abstract && !c.interface && card(plural(now, 'instance'), `peak ${count(peak(name))}`,
      h('div.history', plot(name), h('p.about', h('span', clock(since())), h('span', clock(time))))));
    show(body, c, members);
    show(found, page, instances);
    drawnAt = time;
  }
  return { title: name, nodes: [head, history, body, found], refresh };
}
