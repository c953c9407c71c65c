// A picture of objects, with lines for children and arrows for links.

import { h, hue, plural, svg } from './dom.js';
import { box, layOut } from './layout.js';
import { href, nameOf, parentOf } from './route.js';

const padding = 24;
const denseAbove = 40; // edges, whose labels then show only around the object pointed at

function cut(text, length) {
  const characters = [...text];
  return characters.length > length ? `${characters.slice(0, length - 1).join('')}…` : text;
}

function drawEdge(e) {
  const [first, last] = [e.route[0], e.route.at(-1)];
  const shift = e.back ? 10 : 0; // clears an edge that goes the other way
  let [x, y] = [first.x + box.width, first.y + shift];
  let d = `M${x},${y}`;
  for (const slot of e.route.slice(1)) {
    const middle = (x + slot.x) / 2;
    d += `C${middle},${y} ${middle},${slot.y + shift} ${slot.x},${slot.y + shift}`;
    [x, y] = [slot.x + box.width, slot.y + shift];
    if (slot !== last) d += `H${x}`;
  }
  if (first === last) d += 'c24,0 24,-20 0,-20';
  if (e.names.length === 0) return svg('path.child', { d });
  const label = e.names.join(', ');
  const next = e.route[1];
  return svg('g.link', svg('title', label),
    svg('path', { d, [e.back && next ? 'marker-start' : 'marker-end']: 'url(#arrow)' }),
    next && svg('text', { x: (first.x + box.width + next.x) / 2, y: (first.y + next.y) / 2 + (e.back ? 24 : -6) }, cut(label, 11)));
}

function drawNode(node, focus, edges) {
  const light = on => () => edges.forEach(e => e.el.classList.toggle('lit', on && (e.from === node || e.to === node)));
  return svg('a.node', {
    href: href('object', node.many ? parentOf(node.path) : node.path), transform: `translate(${node.x},${node.y - box.height / 2})`,
    'aria-label': node.path, 'aria-current': node.path === focus && 'true', '--hue': node.type && hue(node.type),
    onpointerenter: light(true), onpointerleave: light(false), onfocus: light(true), onblur: light(false),
  },
  svg('title', node.path, node.many && ' and the like', node.type && ` (${node.type})`),
  node.many && svg('rect', { x: 4, y: 4, width: box.width, height: box.height, rx: 8 }),
  svg('rect', { width: box.width, height: box.height, rx: 8 }),
  svg(node.type && node.type !== 'container' ? 'circle' : 'circle.hollow', { cx: 14, cy: 15, r: 3.5 }),
  svg('text.name', { x: 25, y: 19 }, node.many ? plural(node.many, 'object') : cut(nameOf(node.path), 17)),
  svg('text.type', { x: 25, y: 34 }, cut(node.type ?? `in ${parentOf(node.path)}`, 20)));
}

// diagram draws objects, {path, type, many}, and edges, {from, to, property}. An edge
// without a property leads to a child. Objects that only edges name are added.
export function diagram(objects, links, focus) {
  const byPath = new Map(objects.map(({ path, type, many }) => [path, { path, type, many }]));
  const node = path => byPath.get(path) ?? byPath.set(path, { path }).get(path);
  const edges = [...Map.groupBy(links, l => `${l.from}\0${l.to}`).values()].map(same =>
    ({ from: node(same[0].from), to: node(same[0].to), names: [...new Set(same.flatMap(l => l.property ?? []))] }));
  const nodes = [...byPath.values()];
  const size = layOut(nodes, edges);
  const [width, height] = [size.width + 2 * padding, size.height + 2 * padding];
  return h(edges.length > denseAbove ? 'div.diagram.dense' : 'div.diagram', svg('svg', { viewBox: `${-padding} ${-padding} ${width} ${height}`, '--width': `${width}px` },
    svg('marker', { id: 'arrow', viewBox: '0 0 8 8', refX: 7.5, refY: 4, markerWidth: 6, markerHeight: 6, orient: 'auto-start-reverse' },
      svg('path', { d: 'M0,0L8,4L0,8z' })),
    edges.map(e => (e.el = drawEdge(e))), nodes.map(n => drawNode(n, focus, edges))));
}
