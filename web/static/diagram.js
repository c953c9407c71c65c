// A picture of objects, with lines for children and arrows for links. Boxes
// and gaps are as wide as their texts, so no name is cut.

import { count, h, plural, svg } from './dom.js';
import { signs } from './health.js';
import { boxHeight, layOut } from './layout.js';
import { href, nameOf, parentOf } from './route.js';

const padding = 24;
const labelHeight = 13;
const textInset = 12;
const denseAbove = 40; // edges, whose labels then show only around the object pointed at
const maxNames = 3; // on one arrow

const pen = document.createElement('canvas').getContext('2d');
const { fontFamily } = getComputedStyle(document.documentElement);

// The fonts are those of views.css.
function widthOf(text, font) {
  pen.font = `${font} ${fontFamily}`;
  return Math.ceil(pen.measureText(text).width);
}

function nodeOf({ path, type, condition, count: size = 1, members, undrawn }) {
  const name = (condition ? `${signs[condition]} ` : '') + (size > 1 ? plural(size, 'object') : nameOf(path)) + (undrawn > 0 ? ' ⋯' : '');
  const detail = (type ?? `in ${parentOf(path)}`) + (condition ? ` · ${condition}` : '');
  return { path, condition, size, members, name, detail, width: 2 * textInset + Math.max(80, widthOf(name, '600 12.5px'), widthOf(detail, '11px')) };
}

// edgeOf makes one edge of the lines between two nodes. It gives counts
// wherever it stands for more than one link or child.
function edgeOf(from, to, lines) {
  const totals = [...Map.groupBy(lines, l => l.property ?? '')].map(([name, same]) => [name, same.reduce((n, l) => n + (l.count ?? 1), 0)]);
  const links = totals.filter(([name]) => name);
  const counted = totals.some(([, n]) => n > 1);
  const names = (links.length > 0 ? links : totals).map(([name, n]) => (n > 1 ? `${name} ×${count(n)}`.trim() : name));
  const label = names.slice(0, maxNames).join(', ') + (names.length > maxNames ? ` and ${names.length - maxNames} more` : '');
  return { from, to, isLink: links.length > 0, counted, title: names.join(', '), label, width: widthOf(label, '11px') };
}

// placeLabels puts each label over the middle of its edge's first stretch, or just
// beside that. One that finds no room is crowded, and shows only when it is lit.
function placeLabels(edges) {
  const taken = [];
  for (const e of edges.filter(e => e.label).sort((a, b) => b.counted - a.counted)) {
    const [first, next] = e.route;
    const start = first.x + first.width;
    const [x, y] = next ? [(start + next.x) / 2, (first.y + next.y) / 2 + (e.back ? 24 : -6)] : [start + 22 + e.width / 2, first.y - 8];
    const free = [y, y + labelHeight, y - labelHeight].find(y => !taken.some(t => t.x === x && Math.abs(t.y - y) < labelHeight));
    Object.assign(e, { at: { x, y: free ?? y }, crowded: free === undefined });
    if (!e.crowded) taken.push(e.at);
  }
}

function drawEdge(e) {
  const [first, next, last] = [e.route[0], e.route[1], e.route.at(-1)];
  const shift = e.back ? 10 : 0; // clears an edge that goes the other way
  let [x, y] = [first.x + first.width, first.y + shift];
  let d = `M${x},${y}`;
  for (const slot of e.route.slice(1)) {
    const middle = (x + slot.x) / 2;
    d += `C${middle},${y} ${middle},${slot.y + shift} ${slot.x},${slot.y + shift}`;
    [x, y] = [slot.x + slot.width, slot.y + shift];
    if (slot !== last) d += `H${x}`;
  }
  if (!next) d += 'c24,0 24,-20 0,-20';
  return svg(`g.edge.${e.isLink ? 'link' : 'child'}${e.counted ? '.counted' : ''}`, e.title !== '' && svg('title', e.title),
    svg('path', { d, [e.back && next ? 'marker-start' : 'marker-end']: e.isLink && 'url(#arrow)' }),
    e.label !== '' && svg(e.crowded ? 'text.crowded' : 'text', e.at, e.label));
}

// light marks the edges into a node, and those from it as far as they lead.
function light(edges, node) {
  const out = Map.groupBy(edges, e => e.from);
  const reached = new Set([node]);
  for (const n of reached) for (const e of out.get(n) ?? []) reached.add(e.to);
  for (const e of edges) e.el.classList.toggle('lit', reached.has(e.from) || e.to === node);
}

function drawNode(node, edges, { focus, open }) {
  const [on, off] = [() => light(edges, node), () => light(edges, null)];
  const folded = node.size > 1;
  const action = !folded ? { href: href('object', node.path), 'aria-label': node.path } : {
    role: 'button', tabindex: 0, 'aria-label': `open ${node.name} like ${node.path}`,
    onclick: () => open(node), onkeydown: event => event.key === 'Enter' && open(node),
  };
  const frame = { width: node.width, height: boxHeight, rx: 8 };
  return svg(folded ? 'g.node.folded' : 'a.node', {
    ...action, transform: `translate(${node.x},${node.y - boxHeight / 2})`,
    'aria-current': node.path === focus && 'true', 'data-condition': node.condition,
    onpointerenter: on, onpointerleave: off, onfocus: on, onblur: off,
  },
  svg('title', folded ? `Wired alike. Click to take out:\n${node.members.join('\n')}` : node.path),
  folded && svg('rect', { ...frame, x: 4, y: 4 }), svg('rect', frame),
  svg('text.name', { x: textInset, y: 19 }, node.name),
  svg('text.type', { x: textInset, y: 34 }, node.detail));
}

// diagram draws boxes and the lines between them, which are as in graph.go, though
// counts may be left out. It marks the box at the path options.focus, and calls
// options.open with a folded box that is clicked.
export function diagram(boxes, lines, options) {
  const byPath = new Map(boxes.map(box => [box.path, nodeOf(box)]));
  const edges = [...Map.groupBy(lines, l => `${l.from}\0${l.to}`).values()].map(same => edgeOf(byPath.get(same[0].from), byPath.get(same[0].to), same));
  const nodes = [...byPath.values()];
  const size = layOut(nodes, edges);
  placeLabels(edges);
  const [width, height] = [size.width + 2 * padding, size.height + 2 * padding];
  return h(edges.length > denseAbove ? 'div.diagram.dense' : 'div.diagram', { 'data-scroll': 'diagram' },
    svg('svg', { viewBox: `${-padding} ${-padding} ${width} ${height}`, '--width': `${width}px` },
      svg('marker', { id: 'arrow', viewBox: '0 0 8 8', refX: 7.5, refY: 4, markerWidth: 6, markerHeight: 6, orient: 'auto-start-reverse' },
        svg('path', { d: 'M0,0L8,4L0,8z' })),
      edges.map(e => (e.el = drawEdge(e))), nodes.map(n => drawNode(n, edges, options))));
}
