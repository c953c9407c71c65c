// The shell: it shows the view that the URL names, and keeps it fresh.

import { serial } from './api.js';
import { changesView } from './changes.js';
import { classView } from './class.js';
import { classesView } from './classes.js';
import { keepSampling } from './counts.js';
import { h, put, show } from './dom.js';
import { drainingView } from './draining.js';
import { graphView } from './graph.js';
import { historyView } from './history.js';
import { follow, live } from './live.js';
import { logsView } from './logs.js';
import { modulesView } from './modules.js';
import { showNotices } from './notices.js';
import { objectView } from './object.js';
import { healthTotals, overviewView } from './overview.js';
import { enterView, restoreScroll } from './place.js';
import { rollbackView } from './rollback.js';
import { currentRoute, href } from './route.js';
import { select, startTree } from './tree.js';

// A view is {title, nodes, refresh()}.
const views = new Map(Object.entries({
  overview: overviewView, object: objectView, logs: logsView, graph: graphView, follow: path => graphView(path, true),
  history: historyView, rollback: rollbackView, changes: changesView,
  classes: classesView, class: classView, modules: modulesView, draining: drainingView,
}));

const byID = id => document.getElementById(id);
const main = document.querySelector('main');
const tabs = [...document.querySelectorAll('nav a')];
let refresh = () => {};

function navigate() {
  const { view: name, subject } = currentRoute();
  enterView();
  const view = views.get(name)?.(subject) ?? { title: name, nodes: [], refresh: () => Promise.reject(new Error(`There is no view “${name}”.`)) };
  const problem = h('p.problem', { role: 'alert' });
  const page = h('div.page', problem, view.nodes);
  refresh = serial(async () => {
    if (!page.isConnected) return;
    try {
      await view.refresh();
      problem.textContent = '';
      if (page.isConnected) restoreScroll([main, ...page.querySelectorAll('[data-scroll]')]);
    } catch (error) {
      if (!error.unreachable) problem.textContent = error.message;
    }
    showNotices();
  }, 4);
  put(main, page).scrollTop = 0;
  document.title = `${view.title} · kin`;
  for (const tab of tabs) tab.ariaCurrent = tab.dataset.views.split(' ').includes(name) ? 'page' : null;
  if (name === 'object') byID('objects').href = href(name, subject);
  select(name === 'object' ? subject : '');
  refresh();
}

function showTrouble(message) {
  byID('trouble').textContent = message;
  byID('trouble').hidden = !message;
  document.body.classList.toggle('offline', message !== '');
}

function showStatus() {
  const { trouble, server, write, rollback } = live;
  const powers = [write && 'writable', rollback && 'can roll back'].filter(Boolean).join(', ');
  byID('status').textContent = trouble ? 'reconnecting' : live.kin ? 'live' : server;
  byID('status').title = server;
  Object.assign(byID('mode'), { hidden: !server, textContent: powers || 'read-only', className: powers ? 'badge warn' : 'badge' });
  byID('mode').title = powers ? 'This page can change the running program' : 'Started without --web-write or --write';
  if (trouble?.status === 401) showTrouble('The token is no longer accepted. Open the URL that the program printed when it last started.');
  else showTrouble(trouble ? `What you see may be out of date: ${trouble.message}. Trying again…` : '');
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.style.colorScheme ? root.style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  localStorage.setItem('kin-theme', (root.style.colorScheme = dark ? 'light' : 'dark'));
}

function editFirstField() {
  const field = main.querySelector(':is(input, textarea, select):not(.logs *)') ?? main;
  field.focus();
  field.select?.();
}

const shortcuts = new Map([
  ['/', () => byID('search').select()],
  ['t', () => byID('tree').focus()],
  ['e', editFirstField],
  ['d', switchTheme],
  ['?', () => byID('keys').togglePopover()],
  ...tabs.map((tab, i) => [String(i + 1), () => tab.click()]),
]);

function onKey(event) {
  // What is typed after Esc is meant for the page, and must not land in a value.
  if (event.key === 'Escape' && main.contains(event.target)) main.focus({ preventScroll: true });
  const typing = event.target.matches('input:not([type=checkbox]), textarea, select');
  if (typing || event.altKey || event.ctrlKey || event.metaKey || !shortcuts.has(event.key)) return;
  event.preventDefault();
  shortcuts.get(event.key)();
}

// A double click, or Enter held down, is one act: the rest could hit something else.
function dropRepeat(event) {
  const repeated = event.type === 'click' ? event.detail > 1 && event.target.closest('form :is(button, a, .switch), .node') : event.repeat && event.key === 'Enter' && !event.shiftKey;
  if (!repeated) return;
  event.preventDefault();
  event.stopPropagation();
}

function start() {
  main.addEventListener('click', dropRepeat, true);
  main.addEventListener('keydown', dropRepeat, true);
  document.documentElement.style.colorScheme = localStorage.getItem('kin-theme') ?? '';
  byID('theme').addEventListener('click', switchTheme);
  addEventListener('keydown', onKey);
  live.addEventListener('status', showStatus);
  live.addEventListener('pulse', () => refresh());
  live.addEventListener('pulse', () => show(byID('unhealthy'), live.health, health => healthTotals(health, n => n)));
  // Views depend on what the program is, so they wait for its first answer.
  live.addEventListener('pulse', () => {
    addEventListener('hashchange', navigate);
    navigate();
    startTree();
    keepSampling();
  }, { once: true });
  follow();
}

if (JSON.rawJSON) start();
else showTrouble('This browser is too old to show 64-bit integers exactly: it lacks JSON.rawJSON.');
