// The fragment of the URL says what is shown: #object/a/b, #class/name, #changes.

import { live } from './live.js';

const takesPath = view => ['object', 'graph', 'follow', 'logs'].includes(view);

export function href(view, subject) {
  const encoded = encodeURIComponent(subject).replace(/%(2F|5B|5D)/g, decodeURIComponent);
  return `#${view}${takesPath(view) ? '' : '/'}${encoded}`;
}

export function currentRoute() {
  const [, name, rest] = location.hash.match(/^#?([^/]*)(.*)$/s);
  const view = name || (live.kin ? 'overview' : 'graph'); // QEMU has nothing for an overview
  let subject = rest;
  try {
    subject = decodeURIComponent(rest);
  } catch {
    // Someone typed a bare percent sign, and means it.
  }
  return { view, subject: takesPath(view) ? subject.replace(/\/+$/, '') || '/' : subject.slice(1) };
}

export const parentOf = path => path.slice(0, path.lastIndexOf('/')) || '/';
export const nameOf = path => path.slice(path.lastIndexOf('/') + 1) || '/';
