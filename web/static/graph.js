// The views of a subtree, and of all that one object leads to, as graphs.

import { ask, unbounded } from './api.js';
import { diagram } from './diagram.js';
import { card, count, crumbs, h, note, plural, show } from './dom.js';
import { live } from './live.js';
import { pageSize } from './pager.js';
import { here } from './place.js';
import { href } from './route.js';

function tooMany({ total, parts }) {
  return card(plural(total, 'object'), null, h('p.empty', 'That is too many for one graph. Choose a part, or follow the links of one object.'),
    h('div.chips', parts.map(e => h('a.chip', { href: href('graph', e.path) }, e.name, e.children > 0 && h('span.tally', count(e.children))))));
}

// graphView shows the subtree at path or, with follow, also what its links lead to.
export function graphView(path, follow = false) {
  const state = here;
  state.single ??= []; // the objects that the reader has taken out of their boxes
  const body = h('div.graph');
  const problem = h('p.error', { role: 'alert' });
  let seen;
  let newest = 0;

  async function read() {
    const [turn, { shape }] = [++newest, live];
    const graph = await ask('graph', { path, follow, single: state.single }, unbounded);
    if (graph['too-many']) graph.parts = (await ask('children', { path, limit: pageSize })).entries;
    if (turn !== newest) return;
    show(body, { ...graph, opened: state.single.length > 0 }, graph['too-many'] ? tooMany : draw);
    // A graph that overflows opens at its first column, wherever that lies.
    if (seen === undefined && !state.scroll.diagram) body.querySelector('.node[transform^="translate(0,"]')?.scrollIntoView({ block: 'center' });
    seen = shape;
  }
  function setSingle(paths) {
    state.single = paths;
    problem.textContent = '';
    read().catch(error => { problem.textContent = error.message; });
  }
  function draw({ boxes, lines, total, undrawn, opened }) {
    const open = box => setSingle([...state.single, ...box.members]);
    const picture = boxes.length > 0 ? diagram(boxes, lines, { open, focus: follow && path }) : h('p.empty', 'There are only containers here.');
    const fit = on => picture.classList.toggle('fitted', (state.fitted = on));
    fit(state.fitted ?? false);
    return [
      (undrawn > 0 || boxes.some(box => box.undrawn > 0)) && note(
        `There is no room for ${undrawn > 0 ? plural(undrawn, 'object') : 'some lines'}. A box marked ⋯ has lines that are left out. `,
        'For a smaller graph, choose “graph from here” or “follow links” on an object.'),
      card(plural(total, 'object'), [
        opened && h('button.quiet.refold', { onclick: () => setSingle([]) }, 'close boxes'),
        h('span.key.child', 'owns'), h('span.key.link', 'links to'),
        h('label.key', h('input.switch', { type: 'checkbox', checked: state.fitted, oninput: e => fit(e.target.checked) }), 'fit'),
      ], picture),
    ];
  }
  // It reads the whole subtree, so it waits for a change unless none are reported.
  const refresh = async () => (live.kin && live.shape === seen) || read();
  const head = h('div.head', crumbs(follow ? 'follow' : 'graph', path), h('h1', follow ? 'Where it leads' : 'Graph'));
  return { title: `Graph of ${path}`, nodes: [head, problem, body], refresh };
}
