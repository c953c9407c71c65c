// The table of an object's or a class's properties, with their editors.

import { badge, h, put, show } from './dom.js';
import { editorFor } from './editor.js';
import { live } from './live.js';
import { constraints, viewProperty } from './value.js';

export function propertyRow(p, ...value) {
  const about = [p.doc, constraints(p)].filter(Boolean).join(' · ');
  return h('div.property', { 'data-name': p.name },
    h('div.label', { title: p.declarer && `declared by ${p.declarer}` }, h('span.name', p.name), h('span.type', { title: p.encoding }, p.type)),
    h('div.content', value, about !== '' && h('p.about', about)),
    h('div.flags', p.secret && badge('secret', 'warn'),
      live.kin && (p['read-only'] ? badge('read-only') : p.live && badge('live', 'accent', 'can be set while the object runs'))));
}

export const isEditable = p => p.live && !p['read-only'];

function viewer() {
  const el = h('div.reading');
  return { el, update: p => show(el, p, viewProperty) };
}

// propertyTable returns {el, update(path, properties)}. After a write it awaits changed().
export function propertyTable(changed) {
  const el = h('div.properties');
  let shape, cells, values;
  function update(path, properties) {
    const now = JSON.stringify([live.write, path, properties.map(p => ({ ...p, value: null, error: null }))]);
    if (now !== shape) {
      shape = now;
      values = null;
      cells = properties.map(p => (live.write && isEditable(p) ? editorFor(path, p, changed) : viewer()));
      put(el, properties.map((p, i) => propertyRow(p, cells[i].el)));
    }
    const before = values;
    values = properties.map(p => JSON.stringify(p.value));
    properties.forEach((p, i) => {
      cells[i].update(p);
      if (before && before[i] !== values[i]) flash(el.children[i]);
    });
  }
  return { el, update };
}

function flash(el) {
  if (matchMedia('(prefers-reduced-motion)').matches) return;
  el.animate([{ backgroundColor: 'var(--accent-soft)' }, {}], 900);
}
