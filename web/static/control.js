// Form controls that fit a type. Each holds text as a person would type it.

import { ask, parse, serial } from './api.js';
import { h, put } from './dom.js';
import { hasUnseen, isCompound, spell, unwrap } from './value.js';

const examples = {
  size: '4096, 64M, 1.5G', duration: '1.5s, 2h45m', bytes: 'base64', list: '[…]', map: '{…}', struct: '{…}', ref: 'a path',
};

let lastID = 0;

function wrap(input, ...extra) {
  return {
    input,
    nodes: [input, extra],
    text: () => input.value,
    show(value) { input.value = typeof value === 'string' ? value : value == null ? '' : spell(value); },
  };
}

function toggle() {
  const input = h('input.switch', { type: 'checkbox', role: 'switch' });
  return { input, nodes: input, immediate: true, text: () => String(input.checked), show(value) { input.checked = value === true; } };
}

function choice(names) {
  const input = h('select', names.map(name => h('option', { value: name }, name)));
  // It is not immediate, or each arrow key would put another value into effect.
  return { ...wrap(input), show(value) { input.value = String(value); } };
}

// A textarea turns carriage returns into line feeds and hides control
// characters, so a string that has any is edited as a JSON string.
function lines(kind) {
  const control = wrap(h('textarea', { rows: 1, placeholder: examples[kind], spellcheck: 'false' }));
  let quoted = false;
  return {
    ...control,
    show(value) {
      quoted = typeof value === 'string' && hasUnseen(value);
      control.show(quoted || isCompound(value) ? spell(value) : value);
    },
    text: () => (quoted && control.text().startsWith('"') ? readJSON(control.text()) : control.text()),
  };
}

function path(field) {
  const options = h('datalist', { id: `paths-${++lastID}` });
  const input = h('input', { list: options.id, placeholder: examples.ref, autocomplete: 'off', spellcheck: 'false' });
  let type = field.type.match(/^link<(.*)>$/)?.[1] ?? '';
  const suggest = serial(async () => {
    try {
      const text = input.value === input.dataset.shown ? '' : input.value;
      const { entries } = await ask('search', { text, type, limit: 30 });
      put(options, entries.map(e => h('option', { value: e.path }, e.type)));
    } catch (error) {
      if (type && !error.unreachable) { // it is a Go interface, which is no class
        type = '';
        suggest();
      }
    }
  }, 2);
  input.addEventListener('focus', suggest);
  input.addEventListener('input', suggest);
  return { ...wrap(input, options), show(value) { input.value = input.dataset.shown = value ?? ''; } };
}

// controlFor returns {input, nodes, text(), show(value), immediate}. With blank
// set, even a control that chooses can be left empty.
export function controlFor(field, blank = false) {
  const type = unwrap(field);
  const extra = blank ? [''] : field.kind === 'optional' ? ['null'] : [];
  if (field.secret) return wrap(h('input', { type: 'password', placeholder: 'secret', autocomplete: 'off' }));
  if (type.kind === 'bool') return extra.length ? choice([...extra, 'true', 'false']) : toggle();
  if (type.enum && !type.elem) return choice([...extra, ...type.enum]);
  if (type.kind === 'ref') return path(type);
  if (['int', 'uint', 'float', 'size', 'duration'].includes(type.kind)) {
    // A number input would round what a float cannot hold.
    return wrap(h('input.short', { placeholder: examples[type.kind], autocomplete: 'off', spellcheck: 'false' }));
  }
  return lines(type.kind);
}

function readJSON(text) {
  try {
    return parse(text);
  } catch {
    throw new Error('expected JSON');
  }
}

// toJSON returns the JSON value of a control's text. What does not look like
// its type goes as a string, for the program to read or refuse in its own words.
export function toJSON(field, text) {
  const { kind } = unwrap(field);
  const trimmed = text.trim();
  if (kind === 'list' || kind === 'map' || kind === 'struct') return readJSON(text);
  if (kind === 'int' || kind === 'uint') {
    const [, sign, digits] = trimmed.replaceAll('_', '').match(/^(?:\+|(-))?(\d+|0x[\da-f]+|0o[0-7]+|0b[01]+)$/i) ?? [];
    return digits ? JSON.rawJSON((sign ?? '') + BigInt(digits)) : text;
  }
  if (kind === 'float' && trimmed !== '' && Number.isFinite(Number(trimmed))) return Number(trimmed);
  if (kind === 'bool' || kind === 'any') {
    try {
      return parse(text);
    } catch {
      return text;
    }
  }
  return kind === 'size' || kind === 'duration' ? trimmed : text;
}

// submitOnEnter makes Enter submit from a textarea or a menu too. Shift+Enter breaks the line.
export function submitOnEnter(event) {
  if (event.key === 'Enter' && !event.shiftKey && !event.isComposing && event.target.matches('textarea, select')) {
    event.preventDefault();
    event.currentTarget.requestSubmit();
  }
}
