// Methods and signals, and the forms that call remote methods.

import { ask } from './api.js';
import { controlFor, submitOnEnter, toJSON } from './control.js';
import { badge, card, h, plural, put } from './dom.js';
import { live } from './live.js';
import { constraints, viewValue } from './value.js';

const typeName = field => (field.members ? field.members.map(m => `${m.name}: ${m.type}`).join(', ') : field.type);

function heading(m) {
  return [
    h('div.signature', h('span.name', m.name),
      h('span.type', { title: m.encoding }, `(${m.in ? typeName(m.in) : ''})`, m.out && ` → ${m.out.members ? `{${typeName(m.out)}}` : m.out.type}`),
      m.wrappers > 0 && badge(plural(m.wrappers, 'wrapper'), 'warn'), m.remote && badge('remote', 'accent')),
    m.doc && h('p.about', m.doc),
  ];
}

// inputText leaves out empty members, so that they take their defaults.
function inputText(m, fields, controls) {
  if (!m.in) return undefined;
  if (!m.in.members) return controls[0].text();
  return JSON.stringify(Object.fromEntries(fields.flatMap((field, i) => {
    try {
      return controls[i].text() === '' ? [] : [[field.name, toJSON(field, controls[i].text())]];
    } catch (error) {
      throw new Error(`${field.name}: ${error.message}`);
    }
  })));
}

function form(path, m) {
  const fields = m.in ? m.in.members ?? [m.in] : [];
  const controls = fields.map(field => controlFor(field, true));
  const button = h('button.primary', 'Call');
  const outcome = h('output');
  async function onsubmit(event) {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = 'true';
    put(outcome, h('span.none', 'calling…'));
    try {
      const result = await ask('call', { path, method: m.name, text: inputText(m, fields, controls) });
      put(outcome, m.out ? viewValue(result, m.out) : h('span.none', 'done'));
    } catch (error) {
      put(outcome, h('span.error', error.message));
    }
    button.ariaDisabled = null;
  }
  return h('form.call', { onsubmit, onkeydown: submitOnEnter },
    h('div.controls', fields.map((field, i) =>
      h('label', { title: field.doc, 'data-name': field.name },
        h('span.about', [field.name ?? 'input', constraints(field)].filter(Boolean).join(' · ')), controls[i].nodes)), button),
    outcome);
}

// methodCards describes methods and signals. With a path, remote methods get forms.
export function methodCards({ methods, signals, path, 'class-methods': classMethods = [] }) {
  const callable = m => path && m.remote;
  return [
    methods.length > 0 && card('Methods', !live.write && methods.some(callable) ? 'calling needs write access' : null,
      methods.toSorted((a, b) => !a.remote - !b.remote).map(m =>
        h('div.method', { 'data-name': m.name }, heading(m), live.write && callable(m) && form(path, m)))),
    classMethods.length > 0 && card('Class methods', null, classMethods.map(m => h('div.method', heading(m)))),
    signals.length > 0 && card('Signals', null, signals.map(s => h('div.method', heading({ ...s, in: s.data })))),
  ];
}
