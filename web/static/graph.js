// The view of a subtree as a graph.

import { ask } from './api.js';
import { diagram } from './diagram.js';
import { card, count, crumbs, h, note, plural, show } from './dom.js';
import { live } from './live.js';
import { parentOf } from './route.js';

const maxObjects = 150;
const maxLinks = 400;

function draw({ all, linking }) {
  const whole = all.total <= maxObjects;
  const everyLink = linking.entries.flatMap(e => e.links ?? []);
  const links = everyLink.slice(0, maxLinks);
  // Containers only group: lines from them would bury the links.
  const objects = whole ? all.entries.filter(e => e.type !== 'container') : linking.entries;
  const paths = new Set(objects.map(e => e.path));
  const owned = objects.filter(e => e.path !== '/' && paths.has(parentOf(e.path))).map(e => ({ from: parentOf(e.path), to: e.path }));
  const partial = !whole || everyLink.length > maxLinks;
  return [
    card(plural(all.total, 'object'), [h('span.key.child', 'owns'), h('span.key.link', 'links to')],
      objects.length > 0 ? diagram(objects, [...owned, ...links]) : h('p.empty', whole ? 'There are only containers here.' : 'Nothing here has a link.')),
    partial && linking.total > 0 && note(
      `There is too much to draw whole. Shown are ${plural(links.length, 'link')}, from ${count(linking.entries.length)} of the `,
      `${plural(linking.total, 'object')} with any. For a smaller part, choose “graph from here” on an object.`),
  ];
}

export function graphView(path) {
  const body = h('div.graph');
  let seen;
  async function refresh() {
    // These read the whole subtree, so they wait for a change unless none are reported.
    const seq = live.records[0]?.seq ?? 0;
    if (live.kin && seq === seen) return;
    const [all, linking] = await Promise.all([
      ask('search', { path, limit: maxObjects }),
      ask('search', { path, links: true, limit: maxObjects }),
    ]);
    show(body, { all, linking }, draw);
    seen = seq;
  }
  return { title: `Graph of ${path}`, nodes: [h('div.head', crumbs('graph', path), h('h1', 'Graph')), body], refresh };
}
