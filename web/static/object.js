// The view of one object.

import { ask } from './api.js';
import { diagram } from './diagram.js';
import { badge, card, classLink, count, crumbs, h, join, note, objectLink, plural, show } from './dom.js';
import { entryHealth, healthLine } from './health.js';
import { live } from './live.js';
import { logCard } from './logs.js';
import { methodCards } from './methods.js';
import { metricCard } from './metrics.js';
import { paged } from './pager.js';
import { isEditable, propertyTable } from './properties.js';
import { isRestartable, restarter } from './restart.js';
import { href, nameOf, parentOf } from './route.js';

const drawn = 6; // of each sort of neighbour
const listed = 60;

function heading(o) {
  return [
    crumbs('object', o.path),
    h('h1', o.name || '/', o.state !== '' && badge(o.state)),
    h('p.lineage', join(o.ancestry.map(classLink), ' ‹ '), o.interfaces.map(name => h('a.badge', { href: href('class', name) }, name))),
    o.doc && h('p.doc', o.doc),
  ];
}

function edgesAround(o, children) {
  const owner = parentOf(o.path) === '/' ? [] : [{ from: parentOf(o.path), to: o.path }];
  return [owner, o['linked-from'], o.links ?? [], children.map(child => ({ from: o.path, to: child.path }))].flatMap(edges => edges.slice(0, drawn));
}

async function entryAt(path) {
  const { entries } = await ask('children', { path: parentOf(path), from: nameOf(path), limit: 1 });
  return entries[0] ?? {};
}

function neighbourhood({ path, objects, edges, to, from, children }) {
  const list = (title, links, line) => links.length > 0 && h('div', h('h3', title), paged(h('div'), title, links, link => h('p', line(link))));
  const views = [h('a', { href: href('follow', path) }, 'follow links →'), h('a', { href: href('graph', path) }, 'graph from here →')];
  return card('Links', views,
    diagram(objects, edges, { focus: path }),
    Math.max(to.length, from.length, children) > drawn && h('p.empty', `Only the first ${drawn} children, links from it and links to it are drawn.`),
    to.length + from.length > 0 && h('div.links',
      list('Linked from', from, link => [objectLink(link.from), h('span.type', ` ${link.property}`)]),
      list('Links to', to, link => [h('span.type', `${link.property} `), objectLink(link.to)])));
}

function limitations({ kin, write, editable }) {
  return [
    !write && editable && note('Nothing can be edited or restarted here, because the inspector was started read-only. ',
      'To allow that, start it with --web-write (for run), --write (for web) or Options.Write (in Go).'),
    !kin && note(`${live.server} reports no changes of values, so they are read each second. It has no methods, health, logs or metrics, `,
      'and does not say which properties can be set. Setting “realized” can abort it, and is not offered.'),
  ];
}

function childCard({ entries, total }) {
  return total > 0 && card('Children', count(total), h('div.chips',
    entries.map(e => h('a.chip', { href: href('object', e.path), title: e.type }, e.name, entryHealth(e))),
    total > entries.length && h('span.none', `and ${count(total - entries.length)} more in the tree`)));
}

export function objectView(path) {
  const [head, health, methods, links, children, lacks] = [h('div'), h('div.condition'), h('div'), h('div'), h('div'), h('div')];
  const [restart, metrics, logs] = [restarter(), metricCard(), live.kin && logCard(path)];
  const table = propertyTable(() => readObject().catch(() => {}));
  const properties = card('Properties', null, table.el);
  properties.hidden = true;
  let [newest, tabled] = [0, 0]; // turns of readObject
  let entries, entriesAt; // of the neighbours by path, and live.shape when they were read

  async function readObject() {
    const turn = ++newest;
    const o = await ask('object', { path });
    if (turn < tabled) return; // a write has asked again since, and been answered first
    tabled = turn;
    const { name, type, state, ancestry, interfaces, doc } = o;
    show(head, { name, path: o.path, type, state, ancestry, interfaces, doc }, heading);
    show(health, o.health, healthLine);
    restart.update(o);
    const own = o.properties.filter(p => p.name !== 'type'); // the heading gives it
    properties.hidden = own.length === 0;
    table.update(o.path, own);
    const page = await ask('children', { path: o.path, limit: listed });
    const edges = edgesAround(o, page.entries);
    if (entriesAt !== live.shape) [entries, entriesAt] = [new Map(), live.shape];
    for (const e of [o, ...page.entries]) entries.set(e.path, e);
    const objects = await Promise.all([...new Set([o.path, ...edges.flatMap(e => [e.from, e.to])])].map(async at => {
      const { type, condition } = entries.get(at) ?? (await entryAt(at));
      return { path: at, type, condition };
    }));
    for (const e of objects) entries.set(e.path, e);
    if (turn !== newest) return;
    const [to, from] = [o.links ?? [], o['linked-from']];
    show(methods, { methods: o.methods, signals: o.signals, path: o.path, write: live.write }, methodCards);
    show(links, { path: o.path, objects, edges, to, from, children: page.total }, data => to.length + from.length + page.total > 0 && neighbourhood(data));
    show(children, page, childCard);
    show(lacks, { kin: live.kin, write: live.write, editable: isRestartable(o) || o.properties.some(isEditable) }, limitations);
  }
  // The logs come even if the object has gone, and may say why.
  const refresh = () => Promise.all([readObject(), live.kin && metrics.refresh(path), logs && logs.refresh()]);
  // What grows by itself lies below the controls, so that it moves none of them.
  const nodes = [h('div.head.titled', head, restart.button), restart.panel, health, properties, lacks, methods, metrics.el, logs && logs.el, links, children];
  return { title: path, nodes, refresh };
}
