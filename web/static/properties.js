// The table of an object's or a class's properties, with their editors.

import { ask } from './api.js';
import { controlFor, submitOnEnter } from './control.js';
import { badge, h, put, show } from './dom.js';
import { live } from './live.js';
import { href } from './route.js';
import { constraints, gloss, unwrap, viewValue } from './value.js';

const holdsSecret = field => field.members?.some(m => m.secret || holdsSecret(m)) || (field.elem && holdsSecret(field.elem));

export function propertyRow(p, ...value) {
  const about = [p.doc, constraints(p)].filter(Boolean).join(' · ');
  return h('div.property', { 'data-name': p.name },
    h('div.label', { title: p.declarer && `declared by ${p.declarer}` }, h('span.name', p.name), h('span.type', { title: p.encoding }, p.type)),
    h('div.content', value, about !== '' && h('p.about', about)),
    h('div.flags', p.secret && badge('secret', 'warn'),
      live.kin && (p['read-only'] ? badge('read-only') : p.live && badge('live', 'accent', 'can be set while the object runs'))));
}

function reading(p) {
  if (p.secret) return h('span.none', 'hidden');
  if (p.error) return h('span.none', `unreadable: ${p.error}`);
  return viewValue(p.value ?? null, p);
}

function viewer() {
  const el = h('div.reading');
  return { el, update: p => show(el, p, reading) };
}

// An editor follows the program's value except while it holds an edit.
function editor(path, field, changed) {
  const control = controlFor(field);
  const error = h('p.error', { role: 'alert' });
  const beside = h('span.beside');
  let latest = field;
  let shown;
  // QEMU lets a device's "realized" be switched off, so there a click is not enough.
  const immediate = control.immediate && live.kin;

  const setEdited = edited => el.classList.toggle('edited', edited);
  const report = message => {
    error.textContent = message;
    control.input.ariaInvalid = String(message !== '');
  };
  const revert = () => {
    setEdited(false);
    report('');
    shown = undefined;
    update(latest);
  };
  async function send(operation) {
    try {
      const typed = control.input.value;
      await ask(operation, { path, property: field.name, text: operation === 'set' ? control.text() : undefined });
      await changed();
      if (control.input.value === typed || immediate) revert(); // else typing has gone on
    } catch (refusal) {
      if (immediate) revert();
      report(refusal.message);
    }
  }
  function update(p) {
    latest = p;
    show(beside, p, () => {
      if (p.kind === 'ref') return p.value ? h('a', { href: href('object', p.value) }, 'follow →') : null;
      if (p.elem?.kind === 'ref' || (p.error && !p.secret)) return reading(p);
      return gloss(p, p.value ?? null);
    });
    const now = JSON.stringify(p.value ?? null);
    if (now !== shown && !el.classList.contains('edited')) control.show(p.value ?? null);
    shown = now;
  }

  control.input.ariaLabel = field.name;
  const el = h('form.editor', {
    oninput() {
      setEdited(true);
      if (immediate) el.requestSubmit();
    },
    onkeydown: event => (event.key === 'Escape' ? revert() : submitOnEnter(event)),
    onsubmit(event) {
      event.preventDefault();
      if (el.classList.contains('edited')) send('set');
    },
  },
  h('div.controls', control.nodes, !immediate && h('button.primary.save', 'Save'), beside,
    live.kin && !field.required && h('button.quiet.unset', { type: 'button', title: 'Return to the default', onclick: () => send('unset') }, 'Unset')),
  holdsSecret(unwrap(field)) && h('p.about', 'Its secret members are hidden. Saving replaces them too.'),
  error);
  return { el, update };
}

// propertyTable returns {el, update(properties)}. After a write it awaits changed().
export function propertyTable(path, changed) {
  const el = h('div.properties');
  let shape, cells, values;
  function update(properties) {
    const now = JSON.stringify([live.write, properties.map(p => ({ ...p, value: null, error: null }))]);
    if (now !== shape) {
      shape = now;
      values = null;
      cells = properties.map(p => (live.write && (p.live || !live.kin) && !p['read-only'] ? editor(path, p, changed) : viewer()));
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
