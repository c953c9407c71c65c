// The tree pane and its search.

import { ask, serial, sleep } from './api.js';
import { badge, count, h, plural } from './dom.js';
import { entryHealth } from './health.js';
import { List } from './list.js';
import { live } from './live.js';
import { place } from './place.js';
import { href, parentOf } from './route.js';
import { piecesOf, telling } from './telling.js';

const firstRows = 40; // a new page opens objects while the tree is shorter
const rowHeights = { tree: 28, found: 46 };
const typingPause = 250; // ms
const maxOpen = 2000; // as in rows.go

const pane = document.getElementById('tree');
const search = document.getElementById('search');
const tally = document.getElementById('tally');

// What a reload needs. cursor is the path of the row that the keys act on.
const state = place('tree', { open: null, text: '', selected: '', cursor: '', top: 0, total: 0 });
const open = new Set(state.open); // the least recently opened first
let selected = '';
let cursor = -1; // its index, which changes as rows come and go
let sought = false; // the cursor is to be brought into view once its row is known
let listed = ''; // the text that the list's entries answer
let pieces = new Map(); // of the names and paths that are fetched
let searching = new AbortController();
let inValues = false; // reading values can be slow, so a search first answers without
let entered = false; // Enter came before the results did
let started = false;

const list = new List(pane, { fetch: fetchRows, loaded, key: entry => entry.path, state: rowState, row });

async function fetchRows(offset, limit) {
  if (!started) return null;
  const [{ text, cursor: find }, values] = [state, inValues];
  try {
    const page = await (text ? ask('find', { text, values, offset, limit }, searching.signal) : ask('rows', { open: [...open], find, offset, limit }));
    return text === state.text ? { ...page, text, find, values } : null;
  } catch (error) {
    if (text === state.text) tally.textContent = error.message;
    return null;
  }
}

function loaded(page) {
  listed = page.text;
  list.rowHeight = rowHeights[listed ? 'found' : 'tree'];
  pieces = new Map([...piecesOf(page.entries.map(e => e.name || '/')), ...piecesOf(page.entries.map(e => parentOf(e.path)))]);
  tally.textContent = listed ? plural(page.total, 'match', 'matches') : plural(page.total, 'row');
  if (listed && !page.values) searchValuesSoon();
  if (entered && (page.values || page.total > 0)) showEntry(page.entries[0]);
  // The cursor keeps to its object. If that has gone, it takes the one in its place.
  const index = listed || page.find !== state.cursor ? list.indexOf(state.cursor) : page.found;
  if (index >= 0) cursor = index;
  if (sought && page.find === state.cursor) {
    sought = false;
    if (index >= 0) list.bringIntoView(index);
  }
  if (!sought && cursor >= 0) setCursor(Math.max(0, Math.min(cursor, page.total - 1)), state.cursor);
}

async function searchValuesSoon() {
  const { signal } = searching;
  tally.append(' so far…');
  await sleep(typingPause);
  if (signal.aborted) return;
  inValues = true;
  list.reload();
}

function setCursor(index, unfetched = '') {
  cursor = index;
  state.cursor = list.at(index)?.path ?? unfetched;
}

function rowState(entry, index) {
  return {
    ...entry, index, isOpen: open.has(entry.path), selected: entry.path === selected, current: index === cursor,
    name: pieces.get(entry.name || '/'), where: listed !== '' && pieces.get(parentOf(entry.path)),
  };
}

const label = (e, tally) => [
  telling('span.name', e.name), tally, entryHealth(e),
  !e.condition && e.state !== '' && e.state !== 'realized' && badge(e.state),
  e.type !== 'container' && h('span.type', e.type),
];

function branchParts(e) {
  const toggle = event => {
    event.preventDefault();
    setOpen(e.path, !e.isOpen);
  };
  return [h('span.twisty', e.children > 0 ? { onclick: toggle } : {}), label(e, e.children > 0 && !e.isOpen && h('span.tally', count(e.children)))];
}

function foundParts(e) {
  const match = e.matches?.[0];
  return [h('span', label(e)), h('span.second', telling('span.where', e.where),
    match && h('span.match', { title: e.matches.map(m => `${m.property}: ${m.excerpt}`).join('\n') }, `${match.property} `, h('span.value.string', match.excerpt)))];
}

function row(e) {
  const depth = e.where ? 0 : e.path.split('/').length - 2;
  return h(e.where ? 'a.row.found' : 'a.row', {
    id: e.current && 'cursor', href: href('object', e.path), title: e.path, tabindex: -1, role: 'treeitem', '--depth': depth, 'data-condition': e.condition,
    'aria-level': depth + 1, 'aria-selected': String(e.selected), 'aria-expanded': !e.where && e.children > 0 && String(e.isOpen),
    onclick: () => { pane.focus(); moveTo(e.index); },
  }, e.where ? foundParts(e) : branchParts(e));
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
  setCursor(Math.max(0, Math.min(list.total - 1, index)));
  sought = false;
  list.bringIntoView(cursor);
  list.draw();
}

function seek(path) {
  for (let p = parentOf(path); p !== '/'; p = parentOf(p)) keepOpen(p);
  state.cursor = path;
  sought = true;
  list.reload();
}

// select marks the object that is shown, and brings its row into view.
export function select(path) {
  selected = path;
  if (started) state.selected = path;
  if (started && path && !state.text && list.at(cursor)?.path !== path) seek(path);
  list.draw();
}

function showEntry(entry) {
  entered = false;
  if (entry) location.hash = href('object', entry.path);
}

function setText(text) {
  if (text === state.text) return;
  searching.abort();
  searching = new AbortController();
  Object.assign(state, { text, cursor: '' });
  [cursor, sought, entered, inValues] = [text ? 0 : -1, false, false, false];
  list.clear();
  if (!text && selected) seek(selected);
  list.reload();
}

const listKeys = {
  ArrowDown: () => moveTo(cursor + 1),
  ArrowUp: () => moveTo(cursor - 1),
  PageDown: () => moveTo(cursor + list.pageSize),
  PageUp: () => moveTo(cursor - list.pageSize),
  Enter: entry => (listed === state.text && entry ? showEntry(entry) : (entered = state.text !== '')),
  Escape: () => { setText((search.value = '')); pane.focus(); },
};

const treeKeys = {
  ...listKeys,
  Home: () => moveTo(0),
  End: () => moveTo(list.total),
  ArrowRight(entry) {
    if (state.text || !entry?.children) return;
    if (open.has(entry.path)) moveTo(cursor + 1);
    else setOpen(entry.path, true);
  },
  ArrowLeft(entry) {
    if (state.text || !entry) return;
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
  search.value ||= state.text;
  setText(search.value.trim()); // typing may have begun
  if (!state.open) await openFirstRows().catch(() => {}); // the reload reports it
  started = true;
  state.open = { toJSON: () => [...open] };
  list.rowHeight = rowHeights[state.text ? 'found' : 'tree'];
  list.resize(state.total);
  pane.scrollTop = state.top;
  pane.addEventListener('scroll', () => Object.assign(state, { top: pane.scrollTop, total: list.total }));
  // A search reads the whole tree, so under churn it is repeated less often.
  live.addEventListener('structure', serial(() => { list.reload(); return sleep(state.text ? 2000 : 400); }));
  if (selected !== state.selected) select(selected); // else the page was reloaded, and the cursor stays
  list.reload();
}
