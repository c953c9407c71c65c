// The recent log records of an object and of everything below it.

import { ask } from './api.js';
import { arrange, badge, card, clock, count, crumbs, h, objectLink, put } from './dom.js';
import { live } from './live.js';
import { here } from './place.js';
import { viewValue } from './value.js';

const limits = [100, 1000, 10000]; // of records on show; "show older" takes the next
const levels = { '': 'all levels', info: 'info and above', warn: 'warn and above', error: 'errors' };
const tones = { WARN: 'warn', ERRO: 'bad' }; // by the start of the level, which may be "WARN+2"

function recordRow(r, path) {
  return h('div.change', h('time', { title: r.time }, clock(r.time)), badge(r.level.toLowerCase(), tones[r.level.slice(0, 4)]), h('div',
    r.path && r.path !== path && [objectLink(r.path), ' '], h('span.message', viewValue(r.message)),
    (r.attrs ?? []).map(a => [' ', h('span.attr', h('span.type', `${a.key}=`), viewValue(a.value))])));
}

// logCard returns {el, refresh()}, which does not throw. The path need not have an object any more.
export function logCard(path) {
  const state = (here.logs ??= { level: '', limit: limits[0] });
  const list = h('div.records', { 'data-scroll': 'logs', tabindex: 0, 'aria-label': 'log records', onscroll: showPause });
  const [pause, foot] = [h('span.status'), h('div')];
  const menu = h('select', { 'aria-label': 'log level', onchange: () => { list.scrollTop = 0; choose({ level: menu.value, limit: limits[0] }); } },
    Object.entries(levels).map(([value, text]) => h('option', { value, selected: value === state.level }, text)));
  const older = h('button.quiet.older', { onclick: () => choose({ limit: limits.find(n => n > state.limit) }) }, 'show older');
  let rows = new Map(); // by number, newest first
  let read = {}; // where the last reading ended
  let newest = 0;

  // Under a reader who has scrolled down the records hold still.
  function showPause() {
    pause.textContent = list.scrollTop > 0 ? 'paused while scrolled' : '';
  }
  function choose(change) {
    Object.assign(state, change);
    read = {};
    refresh();
  }
  function draw({ records, missed, path: canonical }, follows) {
    const fresh = records.reverse().map(r => [r.number, rows.get(r.number) ?? recordRow(r, canonical)]);
    const gap = missed > 0 && follows ? [[Symbol(), h('p.change.none', 'records may have been forgotten here')]] : [];
    rows = new Map([...fresh, ...gap, ...(follows ? rows : [])].slice(0, state.limit));
    const full = rows.size === state.limit;
    arrange(list, [...rows.values(), ...(full && state.limit < limits.at(-1) ? [older] : [])]);
    put(foot, rows.size === 0 && h('p.empty', 'There are no records.'),
      rows.size === limits.at(-1) && h('p.empty', `These are the last ${count(rows.size)}. The logs command has any others.`));
  }
  async function refresh() {
    const { connection } = live;
    const follows = read.connection === connection;
    if (follows && list.scrollTop > 0) return;
    const turn = ++newest;
    try {
      const page = await ask('logs', { path, level: state.level || undefined, limit: state.limit, after: follows ? read.last : 0 });
      if (turn !== newest) return;
      if (read.connection && !follows) rows.clear(); // another process numbers its records afresh
      read = { connection, last: page.last };
      draw(page, follows);
    } catch (error) {
      if (!error.unreachable) put(foot, h('p.empty', error.lacking ? `${live.server} keeps no logs.` : error.message));
    }
  }
  return { el: h('div.logs', card('Logs', [pause, menu], list, foot)), refresh };
}

export function logsView(path) {
  const { el, refresh } = logCard(path);
  el.classList.add('whole');
  const head = h('div.head', crumbs('logs', path), h('h1', 'Logs'), h('p.doc', 'Of ', objectLink(path), ' and everything below it, newest first.'));
  return { title: `Logs of ${path}`, nodes: [head, el], refresh };
}
