// The last question before something that is hard to undo.

import { h, put } from './dom.js';

// consent returns a form that calls act at most once, and then shows what that
// yields or why it failed, followed by afterwards. Once submitted it has the class "given".
export function consent({ warning, label, act, cancel, afterwards }) {
  async function outcome() {
    try {
      return await act();
    } catch (error) {
      return error.unanswered ? h('p.status', `No answer came, so this may have taken effect or may yet (${error.message}).`) : h('p.error', error.message);
    }
  }
  async function onsubmit(event) {
    event.preventDefault();
    form.classList.add('given');
    const output = h('output', h('p.status', 'Waiting for the program…'));
    put(form, output).focus({ preventScroll: true });
    put(output, await outcome());
    form.append(h('p.controls', afterwards));
  }
  const form = h('form.consent', { onsubmit, tabindex: -1 }, h('p', warning),
    h('p.controls', h('button.plain.cancel', { type: 'button', onclick: cancel }, 'Cancel'), h('button.danger', label)));
  return form;
}
