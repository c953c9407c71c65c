// A list of any length that fetches and draws only what is in view.

import { serial } from './api.js';
import { arrange, h, put } from './dom.js';

const margin = 160; // rows fetched either side of the view
const maxHeight = 15e6; // browsers cut elements at about 17 million pixels

export class List {
  entries = [];
  offset = 0; // of entries[0]
  total = 0;
  #rowHeight = 28; // --row in theme.css
  #rows = h('div.rows');
  #extent = h('div.extent', this.#rows);
  #drawn = new Map(); // by the JSON of what each row shows

  // source.fetch(offset, limit) yields {entries, total}, or null to be ignored.
  // source.row(state) draws what source.state(entry, index) returns.
  // source.key(entry) is what stays the same as an entry moves.
  // source.loaded(page), if there is one, runs before a page is drawn.
  constructor(el, source) {
    this.el = el;
    this.source = source;
    el.classList.add('list');
    put(el, this.#extent);
    el.addEventListener('scroll', () => this.#moved());
    new ResizeObserver(() => this.#moved()).observe(el);
  }

  set rowHeight(pixels) {
    this.#rowHeight = pixels;
    this.el.style.setProperty('--row', `${pixels}px`);
    this.resize(this.total);
  }

  get pageSize() {
    return Math.max(1, Math.floor(this.el.clientHeight / this.#rowHeight));
  }

  // How many pixels of rows go by for one of scrolling: 1 up to maxHeight.
  get #gearing() {
    const view = this.el.clientHeight;
    return Math.max(1, (this.total * this.#rowHeight - view) / (maxHeight - view));
  }

  get #top() {
    return this.el.scrollTop * this.#gearing;
  }

  get #span() {
    const first = Math.floor(this.#top / this.#rowHeight);
    return [Math.max(0, first - 4), first + this.pageSize + 6];
  }

  at(index) {
    return this.entries[index - this.offset];
  }

  reload = serial(async () => {
    const [first, end] = this.#span;
    const offset = Math.max(0, first - margin);
    const page = await this.source.fetch(offset, Math.min(1000, end - offset + margin));
    if (!page) return;
    const anchor = this.#anchor();
    this.entries = page.entries;
    this.offset = offset;
    this.resize(page.total);
    // Rows that come or go above the view must not move what is in it.
    const moved = anchor && this.indexOf(anchor.key);
    if (moved >= 0 && moved !== anchor?.index) this.el.scrollTop += ((moved - anchor.index) * this.#rowHeight) / this.#gearing;
    this.source.loaded?.(page);
    this.draw();
  });

  // anchor returns the first row in view, unless the list is at its top.
  #anchor() {
    const index = Math.floor(this.#top / this.#rowHeight);
    return index > 0 && this.at(index) ? { index, key: this.source.key(this.at(index)) } : undefined;
  }

  // indexOf returns -1 for an entry that is not among those fetched.
  indexOf(key) {
    const i = this.entries.findIndex(entry => this.source.key(entry) === key);
    return i < 0 ? i : this.offset + i;
  }

  // clear makes way for other entries altogether.
  clear() {
    this.entries = [];
    this.el.scrollTop = 0;
  }

  resize(total) {
    this.total = total;
    this.#extent.style.height = `${Math.min(maxHeight, total * this.#rowHeight)}px`;
  }

  // bringIntoView scrolls a row to the nearer edge, or to the middle from afar.
  bringIntoView(index) {
    const [y, top, view] = [index * this.#rowHeight, this.#top, this.el.clientHeight];
    let wanted = Math.min(y, Math.max(top, y + this.#rowHeight - view));
    if (Math.abs(wanted - top) > 2 * view) wanted = y - view / 2;
    this.el.scrollTop = wanted / this.#gearing;
  }

  #moved() {
    const [first, end] = this.#span;
    const [from, to] = [Math.max(0, first - margin / 2), Math.min(this.total, end + margin / 2)];
    if (from < this.offset || to > this.offset + this.entries.length) this.reload();
    this.draw();
  }

  // draw keeps the elements of unchanged rows, so that no click is lost.
  draw() {
    const [first, end] = this.#span;
    const drawn = new Map();
    for (let i = first; i < Math.min(end, this.total); i++) {
      const state = this.at(i) && this.source.state(this.at(i), i);
      const key = JSON.stringify([i, state]);
      drawn.set(key, this.#drawn.get(key) ?? (state ? this.source.row(state) : h('div.row.pending')));
    }
    arrange(this.#rows, [...drawn.values()]);
    this.#drawn = drawn;
    this.#rows.style.top = `${first * this.#rowHeight - this.#top + this.el.scrollTop}px`;
  }
}
