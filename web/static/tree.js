// The tree pane and its search.

import { ask, serial, sleep } from './api.js';
import { badge, dot, h, plural } from './dom.js';
import { List } from './list.js';
import { live } from './live.js';
import { href, parentOf } from './route.js';

const firstRows = 40; // a new page opens objects while the tree is shorter
const maxOpen = 2000; // as in rows.go

const pane = document.getElementById('tree');
const search = document.getElementById('search');
const tally = document.getElementById('tally');

const open = new Set(); // the least recently opened first
let selected = '';
let sought = ''; // a path for the cursor to go to once its row is known
let cursor = -1;
let text = '';
let listed = ''; // the text that the list's entries answer
let entered = false; // Enter came before the results did
let started = false;

const list = new List(pane, { fetch: fetchRows, state: rowState, row });

async function fetchRows(offset, limit) {
  const [asked, find] = [text, sought];
  try {
    const page = await (asked ? ask('search', { text: asked, offset, limit }) : ask('rows', { open: [...open], find, offset, limit }));
    if (asked !== text) return null;
    listed = asked;
    if (entered) showEntry(page.entries[0]);
    tally.textContent = asked ? plural(page.total, 'match', 'matches') : plural(page.total, 'row');
    if (!asked && find && find === sought) {
      sought = '';
      list.resize(page.total);
      if (page.found >= 0) list.bringIntoView((cursor = page.found));
    }
    return page;
  } catch (error) {
    tally.textContent = error.message;
    return null;
  }
}

function rowState(entry, index) {
  return { ...entry, index, found: listed !== '', isOpen: open.has(entry.path), selected: entry.path === selected, current: index === cursor };
}

function row(e) {
  const depth = e.found ? 0 : e.path.split('/').length - 2;
  const branch = !e.found && e.children > 0;
  const toggle = event => {
    event.preventDefault();
    setOpen(e.path, !e.isOpen);
  };
  return h('a.row', {
    id: e.current && 'cursor', href: href('object', e.path), title: e.path, tabindex: -1, role: 'treeitem', '--depth': depth,
    'aria-level': depth + 1, 'aria-selected': String(e.selected), 'aria-expanded': branch && String(e.isOpen),
    onclick: () => { pane.focus(); moveTo(e.index); },
  },
  h('span.twisty', branch ? { onclick: toggle } : {}), dot(e.type),
  h('span.name', e.name || '/'),
  e.found && e.name !== '' && h('span.where', parentOf(e.path)),
  branch && !e.isOpen && h('span.tally', e.children.toLocaleString('en')),
  e.state !== '' && e.state !== 'realized' && badge(e.state, 'warn'),
  e.type !== 'container' && h('span.type', e.type));
}

function keepOpen(path) {
  open.delete(path);
  open.add(path);
  if (open.size > maxOpen) open.delete(open.values().next().value);
}

function setOpen(path, isOpen) {
  if (isOpen) keepOpen(path);
  else open.delete(path);
  list.reload();
}

function moveTo(index) {
  cursor = Math.max(0, Math.min(list.total - 1, index));
  list.bringIntoView(cursor);
  list.draw();
}

function seek(path) {
  for (let p = parentOf(path); p !== '/'; p = parentOf(p)) keepOpen(p);
  sought = path;
  list.reload();
}

// select marks the object that is shown, and brings its row into view.
export function select(path) {
  selected = path;
  if (started && path && !text && list.at(cursor)?.path !== path) seek(path);
  list.draw();
}

function showEntry(entry) {
  entered = false;
  if (entry) location.hash = href('object', entry.path);
}

function setText(now) {
  if (now === text) return;
  text = now;
  cursor = text ? 0 : -1;
  pane.scrollTop = 0;
  entered = false;
  if (!text && selected) seek(selected);
  list.reload();
}

const listKeys = {
  ArrowDown: () => moveTo(cursor + 1),
  ArrowUp: () => moveTo(cursor - 1),
  PageDown: () => moveTo(cursor + list.pageSize),
  PageUp: () => moveTo(cursor - list.pageSize),
  Enter: entry => (listed === text ? showEntry(entry) : (entered = text !== '')),
  Escape: () => { setText((search.value = '')); pane.focus(); },
};

const treeKeys = {
  ...listKeys,
  Home: () => moveTo(0),
  End: () => moveTo(list.total),
  ArrowRight(entry) {
    if (text || !entry?.children) return;
    if (open.has(entry.path)) moveTo(cursor + 1);
    else setOpen(entry.path, true);
  },
  ArrowLeft(entry) {
    if (text || !entry) return;
    if (entry.children && open.has(entry.path)) setOpen(entry.path, false);
    else seek(parentOf(entry.path));
  },
};

const handle = keys => event => {
  if (!Object.hasOwn(keys, event.key) || event.altKey || event.ctrlKey || event.metaKey || event.isComposing) return;
  event.preventDefault();
  keys[event.key](list.at(cursor));
};

// openFirstRows opens level after level, as far as it all stays short.
async function openFirstRows() {
  for (let grew = true; grew;) {
    let { entries, total } = await ask('rows', { open: [...open], limit: firstRows });
    grew = false;
    for (const e of entries) {
      if (e.children > 0 && !open.has(e.path) && total + e.children <= firstRows) {
        open.add(e.path);
        total += e.children;
        grew = true;
      }
    }
  }
}

export async function startTree() {
  pane.setAttribute('aria-activedescendant', 'cursor');
  pane.addEventListener('keydown', handle(treeKeys));
  search.addEventListener('keydown', handle(listKeys));
  search.addEventListener('input', () => setText(search.value.trim()));
  await openFirstRows().catch(() => {}); // the reload reports it
  started = true;
  // A search reads the whole tree, so under churn it is repeated less often.
  live.addEventListener('structure', serial(() => { list.reload(); return sleep(text ? 2000 : 400); }));
  if (selected) seek(selected);
  list.reload();
}
