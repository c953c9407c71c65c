// Methods and signals, and the forms that call remote methods.

import { ask } from './api.js';
import { controlFor, submitOnEnter, toJSON } from './control.js';
import { badge, card, h, plural, put } from './dom.js';
import { live } from './live.js';
import { constraints, viewValue } from './value.js';

const bounceTime = 500; // in ms, within which the same call again is a slip of the finger

const typeName = field => (field.members ? field.members.map(m => `${m.name}: ${m.type}`).join(', ') : field.type);

function heading(m) {
  return [
    h('div.signature', h('span.name', m.name),
      h('span.type', { title: m.encoding }, `(${m.in ? typeName(m.in) : ''})`, m.out && ` → ${m.out.members ? `{${typeName(m.out)}}` : m.out.type}`),
      m.optional && badge('not implemented', '', 'an optional method, for other classes to implement'),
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

// form calls a method of target, which is {path} or {path, class: true}.
function form(target, m) {
  const fields = m.in ? m.in.members ?? [m.in] : [];
  const controls = fields.map(field => controlFor(field, true));
  const button = h('button.primary', 'Call');
  const outcome = h('output');
  let last = {};
  async function call(text) {
    const waiting = new AbortController();
    put(outcome, h('span.none', 'calling… '), h('button.quiet.cancel', { type: 'button', onclick: () => waiting.abort() }, 'Cancel'));
    try {
      const result = await ask('call', { ...target, method: m.name, text }, waiting.signal);
      return m.out ? viewValue(result, m.out) : h('span.none', 'done');
    } catch (error) {
      if (!error.unanswered) throw error;
      return h('span.status', waiting.signal.aborted ? 'Cancelled. It may have done part of its work, or still be running.'
        : `No answer came, so it may have run or still be running (${error.message}).`);
    }
  }
  async function onsubmit(event) {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = 'true';
    try {
      const text = inputText(m, fields, controls);
      const bounced = text === last.text && event.timeStamp - last.time < bounceTime;
      last = { text, time: event.timeStamp };
      if (!bounced) put(outcome, await call(text));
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

function methodCard(title, methods, target) {
  const callable = m => target && m.remote && !m.optional;
  return methods.length > 0 && card(title, !live.write && methods.some(callable) ? 'calling needs write access' : null,
    methods.toSorted((a, b) => !a.remote - !b.remote).map(m =>
      h('div.method', { 'data-name': m.name }, heading(m), live.write && callable(m) && form(target, m))));
}

// methodCards describes the methods and signals of an object, which has a path, or of a class.
export function methodCards({ name, path, methods, signals, 'class-methods': classMethods = [] }) {
  return [
    methodCard('Methods', methods, path && { path }),
    methodCard('Class methods', classMethods, { path: name, class: true }),
    signals.length > 0 && card('Signals', null, signals.map(s => h('div.method', heading({ ...s, in: s.data })))),
  ];
}
