// Lays a directed graph out in columns, from left to right.

export const boxHeight = 44;
const gap = { x: 64, y: 16 };
const labelMargin = 32;
const laneHeight = 4; // of an edge that passes through a column

// rank gives each node a column to the right of its sources, and marks as back
// the edges that close a cycle.
function rank(nodes, edges) {
  const out = Map.groupBy(edges, e => e.from);
  const targets = new Set(edges.map(e => e.to));
  const state = new Map();
  const finished = [];
  function visit(node) {
    state.set(node, 'open');
    for (const e of out.get(node) ?? []) {
      e.back = state.get(e.to) === 'open';
      if (!state.has(e.to)) visit(e.to);
    }
    state.set(node, 'done');
    finished.push(node);
  }
  for (const node of nodes.toSorted((a, b) => targets.has(a) - targets.has(b))) {
    if (!state.has(node)) visit(node);
  }
  for (const node of nodes) node.column = 0;
  for (const node of finished.reverse()) {
    for (const e of out.get(node) ?? []) {
      if (!e.back) e.to.column = Math.max(e.to.column, node.column + 1);
    }
  }
}

// settle puts each slot as near the middle of its neighbours as the others allow.
function settle(column, side) {
  for (const slot of column) {
    slot.wish = slot[side].length ? slot[side].reduce((sum, n) => sum + n.y, 0) / slot[side].length : slot.y;
  }
  column.sort((a, b) => a.wish - b.wish);
  // Slots that would overlap merge into a block, which goes to their mean wish.
  const blocks = [];
  for (const slot of column) {
    const height = slot.height + gap.y;
    let block = { slots: [slot], height, top: slot.wish - height / 2 };
    while (blocks.length && blocks.at(-1).top + blocks.at(-1).height > block.top) {
      const above = blocks.pop();
      const slots = [...above.slots, ...block.slots];
      const top = (above.top * above.slots.length + (block.top - above.height) * block.slots.length) / slots.length;
      block = { slots, top, height: above.height + block.height };
    }
    blocks.push(block);
  }
  for (let { slots, top } of blocks) {
    for (const slot of slots) {
      slot.y = top + (slot.height + gap.y) / 2;
      top += slot.height + gap.y;
    }
  }
}

// spread makes each column as wide as its widest node, and the gap after it as
// wide as the labels in it. It returns the whole width.
function spread(columns, edges) {
  const labels = Map.groupBy(edges, e => e.route[0].column);
  let x = 0;
  columns.forEach((column, i) => {
    const width = Math.max(...column.map(slot => slot.width ?? 0));
    for (const slot of column) Object.assign(slot, { x, width });
    x += width + Math.max(0, ...(labels.get(i) ?? []).map(e => Math.max(gap.x, e.width + labelMargin)));
  });
  return x;
}

// layOut takes nodes and edges that have the least width that they need. It gives
// each node x, its left, and y, its middle. It gives each edge a route: the slots
// that it joins, from left to right. It returns the size.
export function layOut(nodes, edges) {
  rank(nodes, edges);
  const columns = [];
  function place(slot, height) {
    const column = (columns[slot.column] ??= []);
    column.push(Object.assign(slot, { height, before: [], after: [], y: column.length * (boxHeight + gap.y) }));
    return slot;
  }
  for (const node of nodes) place(node, boxHeight);
  for (const e of edges) {
    const [left, right] = e.back ? [e.to, e.from] : [e.from, e.to];
    e.route = [left];
    for (let column = left.column + 1; column <= right.column; column++) {
      const slot = column === right.column ? right : place({ column }, laneHeight);
      slot.before.push(e.route.at(-1));
      e.route.at(-1).after.push(slot);
      e.route.push(slot);
    }
  }
  for (let pass = 0; pass < 3; pass++) {
    for (const column of columns) settle(column, 'before');
    for (const column of columns.toReversed()) settle(column, 'after');
  }
  const slots = columns.flat();
  const top = slots.reduce((y, slot) => Math.min(y, slot.y - slot.height / 2), Infinity);
  for (const slot of slots) slot.y -= top;
  return {
    width: spread(columns, edges),
    height: slots.reduce((y, slot) => Math.max(y, slot.y + slot.height / 2), 0),
  };
}
