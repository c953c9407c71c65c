// The view of a subtree as a graph.

import { ask } from './api.js';
import { diagram } from './diagram.js';
import { card, count, crumbs, h, note, plural, show } from './dom.js';
import { live } from './live.js';
import { parentOf } from './route.js';

const maxRead = 2000; // objects, and as many again that have links
const maxNodes = 150;
const maxEdges = 400;
const foldAbove = 30; // objects

// fold maps each path to the node that stands for it. In a large graph, three
// or more objects of one class under one node share a node.
function fold(objects) {
  const nodeOf = new Map();
  const depth = e => e.path.split('/').length;
  for (const [, level] of [...Map.groupBy(objects, depth)].sort(([a], [b]) => a - b)) {
    const groups = Map.groupBy(level, e => `${nodeOf.get(parentOf(e.path))?.path ?? parentOf(e.path)}\0${e.type}`);
    for (const group of groups.values()) {
      const [{ path, type }] = group;
      const shared = objects.length > foldAbove && group.length >= 3 && { path, type, many: group.length };
      for (const e of group) nodeOf.set(e.path, shared || { path: e.path, type });
    }
  }
  return nodeOf;
}

function graphOf(all, linking) {
  // Containers only group: lines from them would bury the links.
  const objects = [...new Map([...all.entries, ...linking.entries].map(e => [e.path, e])).values()].filter(e => e.type !== 'container');
  const nodeOf = fold(objects);
  const everyNode = [...new Set(objects.map(e => nodeOf.get(e.path)))];
  const nodes = everyNode.slice(0, maxNodes);
  const drawn = new Set(nodes);
  const edges = new Map();
  function connect(from, to, property) {
    if (!drawn.has(nodeOf.get(from))) return;
    const edge = { from: nodeOf.get(from).path, to: nodeOf.get(to)?.path ?? to, property };
    edges.set(JSON.stringify(edge), edge);
  }
  for (const node of nodes) if (node.path !== '/') connect(parentOf(node.path), node.path);
  for (const link of linking.entries.flatMap(e => e.links ?? [])) connect(link.from, link.to, link.property);
  return {
    nodes, edges: [...edges.values()].slice(0, maxEdges), total: all.total,
    partial: all.total > maxRead || everyNode.length > maxNodes || edges.size > maxEdges,
  };
}

function draw({ nodes, edges, total, partial }) {
  const picture = nodes.length > 0 ? diagram(nodes, edges) : h('p.empty', 'There are only containers here.');
  const fit = h('label.key', h('input.switch', { type: 'checkbox', oninput: e => picture.classList.toggle('fitted', e.target.checked) }), 'fit');
  return [
    partial && note(`Only part of these ${count(total)} objects is drawn. For a smaller graph, choose “graph from here” on an object.`),
    card(plural(total, 'object'), [h('span.key.child', 'owns'), h('span.key.link', 'links to'), fit], picture),
  ];
}

export function graphView(path) {
  const body = h('div.graph');
  let seen;
  async function refresh() {
    // These read the whole subtree, so they wait for a change unless none are reported.
    if (live.kin && live.shape === seen) return;
    const { shape } = live;
    const [all, linking] = await Promise.all([
      ask('search', { path, limit: maxRead }),
      ask('search', { path, links: true, limit: maxRead }),
    ]);
    show(body, graphOf(all, linking), draw);
    // A graph that overflows opens at its first column, wherever that lies.
    if (seen === undefined) body.querySelector('.node[transform^="translate(0,"]')?.scrollIntoView({ block: 'center' });
    seen = shape;
  }
  return { title: `Graph of ${path}`, nodes: [h('div.head', crumbs('graph', path), h('h1', 'Graph')), body], refresh };
}
