// Building elements. A string only ever becomes a text node or an attribute.

import { here, restoreScroll } from './place.js';
import { href } from './route.js';

function fill(el, classes, parts) {
  el.classList.add(...classes);
  if (parts[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(parts.shift())) {
      if (name.startsWith('on')) el.addEventListener(name.slice(2), value);
      else if (name.startsWith('--')) el.style.setProperty(name, value);
      else if (value !== false && value != null) el.setAttribute(name, value === true ? '' : value);
    }
  }
  return put(el, parts);
}

// put replaces the children of el. Arrays are flattened, and null and false skipped.
export function put(el, ...children) {
  el.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) el.append(child);
  }
  return el;
}

// arrange makes nodes the children of el, and moves none that it need not.
export function arrange(el, nodes) {
  const kept = new Set(nodes);
  for (const child of [...el.children]) if (!kept.has(child)) child.remove();
  let next = el.firstElementChild;
  for (const node of nodes) {
    if (node === next) next = next.nextElementSibling;
    else el.insertBefore(node, next);
  }
}

// h('a.chip', {href}, 'text') makes an element. The attributes are optional.
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split('.');
  return fill(document.createElement(tag), classes, parts);
}

export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split('.');
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), classes, parts);
}

const shown = new WeakMap();
const focusName = el => el.dataset.focus ?? el.ariaLabel;

// show fills el by build(data), unless it shows that data already. So a refresh
// that finds nothing new disturbs nothing. One that does keeps the scrolling,
// and the focus if that is on something with a label or a data-focus name.
export function show(el, data, build) {
  const key = JSON.stringify(data ?? null);
  if (shown.get(el) === key) return;
  shown.set(el, key);
  const focus = el.contains(document.activeElement) && focusName(document.activeElement);
  put(el, build(data));
  restoreScroll(el.querySelectorAll('[data-scroll]'));
  if (focus) [...el.querySelectorAll('[aria-label], [data-focus]')].find(e => focusName(e) === focus)?.focus({ preventScroll: true });
}

// disclosure draws a summary that opens to show body(). Under its name, the view remembers the reader's choice.
export function disclosure(name, openAtFirst, summary, body) {
  const choices = (here.disclosed ??= {});
  const open = choices[name] ?? openAtFirst;
  const content = h('div', open && body());
  function onclick() {
    choices[name] = !el.open;
    put(content, choices[name] && body());
  }
  const el = h('details', { open }, h('summary', { 'data-focus': name, onclick }, summary), content);
  return el;
}

export const badge = (text, tone, title) => h(tone ? `span.badge.${tone}` : 'span.badge', { title }, text);
export const objectLink = (path, text = path) => h('a.path', { href: href('object', path) }, text);
export const classLink = name => h('a.class', { href: href('class', name) }, name);
export const note = (...text) => h('p.note', text);
export const count = n => n.toLocaleString('en');
export const plural = (n, one, many = one + 's') => `${count(n)} ${n === 1 ? one : many}`;
export const join = (items, separator) => items.flatMap((item, i) => (i ? [separator, item] : [item]));

// clock gives the time of day, after the date unless that is today's.
export function clock(time) {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? '' : `${date.toLocaleDateString('en-GB', { day: 'numeric', month: 'short' })} `;
  return day + date.toLocaleTimeString('en-GB');
}

export const card = (title, aside, ...body) =>
  h('section.card', h('h2', title, aside != null && h('span.aside', aside)), body);

// crumbs links each ancestor of a path to the given view of it.
export function crumbs(view, path) {
  const names = path.split('/').filter(Boolean);
  const link = (text, depth) => h('a', { href: href(view, '/' + names.slice(0, depth).join('/')) }, text);
  return h('p.crumbs', join([link('root', 0), ...names.map((name, i) => link(name, i + 1))], ' / '));
}
