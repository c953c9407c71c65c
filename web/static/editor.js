// The editor of a live property. It follows the program's value except while it
// holds an edit, and overwrites a value that it has not shown only when told twice.

import { ask, unbounded } from './api.js';
import { controlFor, submitOnEnter } from './control.js';
import { h, put, show } from './dom.js';
import { live } from './live.js';
import { href } from './route.js';
import { gloss, unwrap, viewProperty } from './value.js';

// unsaved holds the editors that have an edit. They outlive their view, and come back with it.
export const unsaved = new Map();

addEventListener('beforeunload', event => {
  if (unsaved.size > 0) event.preventDefault();
});

const keyOf = (path, name) => `${path}\0${name}`;
const holdsSecret = field => field.members?.some(m => m.secret || holdsSecret(m)) || (field.elem && holdsSecret(field.elem));

function besideField(p) {
  if (p.kind === 'ref') return p.value ? h('a', { href: href('object', p.value) }, 'follow →') : null;
  if (p.elem?.kind === 'ref' || (p.error && !p.secret)) return viewProperty(p);
  return gloss(p, p.value ?? null);
}

// editorFor returns an editor, which after a write awaits changed().
export const editorFor = (path, field, changed) =>
  Object.assign(unsaved.get(keyOf(path, field.name)) ?? new Editor(path, field), { changed });

class Editor {
  #error = h('p.error', { role: 'alert' });
  #status = h('p.status', { role: 'status' });
  #meanwhile = h('p.meanwhile', { role: 'status' });
  #waiting = h('span.waiting', { role: 'status' });
  #beside = h('span.beside');
  #save = h('button.primary.save', 'Save');
  #control;
  #immediate;
  #latest; // the property as last read
  #base; // the version of it that the field was filled from
  #insists = ''; // the operation that has been refused for a change meanwhile
  #busy = false;
  #unanswered = false;

  constructor(path, field) {
    Object.assign(this, { path, name: field.name });
    this.#control = controlFor(field);
    this.#control.input.ariaLabel = field.name;
    // QEMU cannot unset, so there one click is not enough.
    this.#immediate = this.#control.immediate && live.kin;
    const unset = h('button.quiet.unset', {
      type: 'button', title: 'Return to the value that the document gives, or else to the default', onclick: () => this.#send('unset'),
    }, 'Unset');
    this.el = h('form.editor', {
      oninput: () => {
        this.#unanswered = false;
        this.#setEdited(true);
        if (this.#immediate) this.#send('set');
      },
      onkeydown: event => (event.key === 'Escape' ? this.revert() : submitOnEnter(event)),
      onsubmit: event => {
        event.preventDefault();
        if (this.#edited) this.#send('set');
      },
    },
    h('div.controls', this.#control.nodes, !this.#immediate && this.#save, this.#beside, live.kin && unset),
    holdsSecret(unwrap(field)) && h('p.about', 'Its secret members are hidden. Saving replaces them too.'),
    this.#waiting, this.#meanwhile, this.#status, this.#error);
  }

  get #edited() {
    return this.el.classList.contains('edited');
  }

  #setEdited(edited) {
    this.el.classList.toggle('edited', edited);
    if (edited) unsaved.set(keyOf(this.path, this.name), this);
    else unsaved.delete(keyOf(this.path, this.name));
  }

  // A version is the value in JSON or, as a secret cannot be compared, its last reported change.
  get #version() {
    const p = this.#latest;
    const hidden = p.secret || holdsSecret(p);
    return {
      json: p.secret || p.error ? undefined : JSON.stringify(p.value ?? null),
      change: hidden ? live.records.find(r => r.path === this.path && r.name === this.name)?.seq : undefined,
    };
  }

  get #outdated() {
    return JSON.stringify(this.#version) !== JSON.stringify(this.#base);
  }

  update(p) {
    this.#latest = p;
    show(this.#beside, p, besideField);
    if (this.#unanswered && this.#outdated) {
      this.revert();
      put(this.#status, 'No answer came, but the value has changed to what is shown.');
    }
    if (!this.#edited && this.#outdated) this.#fill();
    const overtaken = this.#edited && !this.#busy && this.#outdated;
    show(this.#meanwhile, overtaken && p, () => overtaken && ['Changed since this edit began', !p.secret && [', to ', viewProperty(p)]]);
  }

  // fill keeps a selection of everything, so that typing still replaces the value.
  #fill() {
    const { input } = this.#control;
    const selected = document.activeElement === input && input.selectionStart === 0 && input.selectionEnd === input.value.length;
    this.#control.show(this.#latest.value ?? null);
    if (selected) input.select();
    this.#base = this.#version;
  }

  revert() {
    this.#setEdited(false);
    this.#report('');
    this.#unanswered = false;
    this.#fill();
    this.update(this.#latest);
  }

  #report(message, insists = '') {
    put(this.#status);
    put(this.#error, message || null);
    this.#control.input.ariaInvalid = String(message !== '');
    this.#insists = insists;
    this.#save.textContent = insists === 'set' ? 'Overwrite' : 'Save';
  }

  #setBusy(busy) {
    this.#busy = busy;
    this.#save.ariaDisabled = busy ? 'true' : null;
  }

  async #send(operation) {
    if (this.#busy) return;
    // A switch has two values, so it cannot overwrite one that it has not shown.
    const checked = this.#insists !== operation && !this.#immediate;
    if (checked && this.#version.change !== this.#base.change) return this.#conflict(operation);
    const typed = this.#control.input.value;
    this.#report('');
    this.#setBusy(true);
    const slow = setTimeout(() => put(this.#waiting, 'Waiting for the program…'), 500);
    try {
      const text = operation === 'set' ? this.#control.text() : undefined;
      await ask(operation, { path: this.path, property: this.name, text, was: checked ? this.#base.json : undefined }, unbounded);
      await this.changed();
      if (this.#control.input.value === typed) return this.revert();
      this.#report(''); // typing has gone on
      this.#base = this.#version;
    } catch (error) {
      this.#failed(operation, error);
    } finally {
      clearTimeout(slow);
      put(this.#waiting);
      this.#setBusy(false);
    }
  }

  #conflict(operation) {
    this.#report(`Not done: the value was changed meanwhile. ${operation === 'set' ? 'Save' : 'Unset'} again to overwrite it, or press Esc.`, operation);
  }

  #failed(operation, error) {
    if (error.status === 409) return this.#conflict(operation);
    if (this.#immediate) this.revert();
    if (!error.unanswered) return this.#report(error.message);
    this.#unanswered = true;
    put(this.#status, `No answer came, so this may have taken effect or may yet (${error.message}).`);
  }
}
