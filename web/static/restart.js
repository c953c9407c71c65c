// Restarting an object.

import { ask, unbounded } from './api.js';
import { consent } from './consent.js';
import { clock, h, put } from './dom.js';
import { live } from './live.js';

// restarter returns {button, panel, update(object)}. The button opens a question in the panel.
export function restarter() {
  const button = h('button.plain.restart', { hidden: true, onclick: open }, 'Restart…');
  const panel = h('div', { onkeydown: event => event.key === 'Escape' && close() });
  let path;
  let waiting = false;

  function close() {
    if (!waiting) put(panel);
  }
  async function act() {
    waiting = true;
    const next = await ask('restart', { path }, unbounded).finally(() => { waiting = false; });
    return h('p', `Restarted at ${clock(Date.now())}. It came back ${next.condition}.`);
  }
  function open() {
    if (waiting) return;
    put(panel, consent({
      warning: [h('span.value', path), ' will be stopped and built again, with its children. It keeps its values and links.'],
      label: 'Restart now', act, cancel: close, afterwards: h('button.plain', { type: 'button', onclick: close }, 'Close'),
    }));
    panel.querySelector('.cancel').focus(); // so that Enter twice restarts nothing
  }
  function update(o) {
    path = o.path;
    button.hidden = !live.write || !isRestartable(o);
  }
  return { button, panel, update };
}

// Only a program that takes documents has a revision, and can rebuild objects.
export const isRestartable = o => live.revision > 0 && o.path !== '/' && o.type !== 'container';
