// Building elements. A string only ever becomes a text node or an attribute.

import { restoreScroll } from './place.js';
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

// show fills el by build(data), unless it shows that data already. So a refresh
// that finds nothing new disturbs nothing. One that does keeps the scrolling,
// and the focus if that is on something with a label.
export function show(el, data, build) {
  const key = JSON.stringify(data ?? null);
  if (shown.get(el) === key) return;
  shown.set(el, key);
  const focus = el.contains(document.activeElement) && document.activeElement.ariaLabel;
  put(el, build(data));
  restoreScroll(el.querySelectorAll('[data-scroll]'));
  if (focus) el.querySelector(`[aria-label="${CSS.escape(focus)}"]`)?.focus({ preventScroll: true });
}

// hue gives each class a colour that is the same wherever it appears.
export function hue(name) {
  let hash = 0x811c9dc5; // FNV-1a
  for (const c of name) hash = Math.imul(hash ^ c.codePointAt(0), 0x01000193);
  return (hash >>> 0) % 360;
}

export const dot = type => h('span.dot', { '--hue': hue(type), class: type === 'container' && 'dot hollow' });
export const badge = (text, tone, title) => h(tone ? `span.badge.${tone}` : 'span.badge', { title }, text);
export const objectLink = (path, text = path) => h('a.path', { href: href('object', path) }, text);
export const classLink = name => h('a.class', { href: href('class', name) }, name);
export const note = (...text) => h('p.note', text);
export const count = n => n.toLocaleString('en');
export const plural = (n, one, many = one + 's') => `${count(n)} ${n === 1 ? one : many}`;
export const join = (items, separator) => items.flatMap((item, i) => (i ? [separator, item] : [item]));
export const clock = time => new Date(time).toLocaleTimeString('en-GB');

export const card = (title, aside, ...body) =>
  h('section.card', h('h2', title, aside != null && h('span.aside', aside)), body);

// crumbs links each ancestor of a path to the given view of it.
export function crumbs(view, path) {
  const names = path.split('/').filter(Boolean);
  const link = (text, depth) => h('a', { href: href(view, '/' + names.slice(0, depth).join('/')) }, text);
  return h('p.crumbs', join([link('root', 0), ...names.map((name, i) => link(name, i + 1))], ' / '));
}
