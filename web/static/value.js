// Showing values, and describing their types.

import { h, objectLink, plural } from './dom.js';
import { paged } from './pager.js';

const longText = 2000;

// Characters that would not show, or would reorder the text around them.
const unseen = /[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

export const hasUnseen = text => text.search(unseen) >= 0;
export const unwrap = field => (field.kind === 'optional' && field.elem ? unwrap(field.elem) : field);
export const isCompound = value => typeof value === 'object' && value !== null && !JSON.isRawJSON(value);

// spell returns JSON, on several lines if it is long.
export function spell(value) {
  const compact = JSON.stringify(value);
  const json = compact.length > 60 ? JSON.stringify(value, null, 2) : compact;
  return json.replace(unseen, c => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

// inUnits returns a size in its largest exact unit, or '' if that is bytes.
export function inUnits(value) {
  const digits = JSON.stringify(value);
  if (!/^[1-9]\d*$/.test(digits)) return '';
  let [n, power] = [BigInt(digits), 0];
  for (; n % 1024n === 0n; n /= 1024n) power++;
  return power ? `${n} ${'KMGTPE'[power - 1]}iB` : '';
}

// gloss gives a second reading of a number, where one helps.
export function gloss(field, value) {
  const { kind } = unwrap(field);
  const digits = JSON.stringify(value);
  if (kind === 'size') return inUnits(value);
  return kind === 'uint' && /^\d{6,}$/.test(digits) ? `0x${BigInt(digits).toString(16)}` : '';
}

function abridged(selector, text) {
  if (text.length <= longText) return h(selector, text);
  const el = h(selector, text.slice(0, longText), '… ',
    h('button.quiet', { onclick: () => el.replaceChildren(text) }, `show all ${plural(text.length, 'character')}`));
  return el;
}

export function viewValue(value, field = {}) {
  const { kind, elem } = unwrap(field);
  if (kind === 'ref') return value ? objectLink(value) : h('span.none', 'no target');
  if (elem?.kind === 'ref' && Array.isArray(value)) {
    if (value.length === 0) return h('span.none', 'no targets');
    return paged(h('span.stack'), field.name ?? 'targets', value, path => objectLink(path));
  }
  if (value === '') return h('span.none', 'empty');
  if (typeof value === 'string') return abridged('span.value.string', hasUnseen(value) ? spell(value) : value);
  if (isCompound(value)) return abridged('span.value', spell(value));
  const second = gloss(field, value);
  return [h('span.value.scalar', spell(value)), second !== '' && h('span.gloss', second)];
}

export function viewProperty(p) {
  if (p.secret) return h('span.none', 'hidden');
  if (p.error) return h('span.none', `unreadable: ${p.error}`);
  return viewValue(p.value ?? null, p);
}

// constraints words a field's default and range.
export function constraints(field) {
  const { min, max } = unwrap(field);
  const range = min && max ? `${min} to ${max}` : min ? `at least ${min}` : max ? `at most ${max}` : '';
  return [field.required && 'required', range, field.default && `default ${field.default}`].filter(Boolean).join(' · ');
}
