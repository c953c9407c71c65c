// What the reader has scrolled to, opened or filtered. It lasts as long as the
// tab, so going back, reloading and redrawing all leave the reader in place.

const storageKey = `kin-places ${location.pathname}`;
const maxPlaces = 200;

const places = new Map(JSON.parse(sessionStorage.getItem(storageKey) ?? '[]')); // the least recently used first
addEventListener('pagehide', () => sessionStorage.setItem(storageKey, JSON.stringify([...places])));

// place returns the object in which a part of the page keeps its state, as JSON can hold it.
export function place(name, defaults = {}) {
  const state = Object.assign(places.get(name) ?? {}, { ...defaults, ...places.get(name) });
  places.delete(name);
  places.set(name, state);
  // Only views come without bound.
  if (places.size > maxPlaces) places.delete([...places.keys()].find(key => key.startsWith('#')));
  return state;
}

// here is the place of the view on show.
export let here;
let restored; // the elements whose scrolling is the reader's own

export function enterView() {
  here = place(location.hash || '#', { scroll: {}, offsets: {} });
  restored = new WeakSet();
}

// restoreScroll scrolls new elements that have a data-scroll name as the last of that name was.
export function restoreScroll(elements) {
  for (const el of elements) {
    if (restored.has(el) || !el.isConnected) continue;
    restored.add(el);
    const position = here.scroll[el.dataset.scroll];
    if (position) el.scrollTo(...position);
  }
}

addEventListener('scroll', ({ target }) => {
  if (restored?.has(target) && target.isConnected) here.scroll[target.dataset.scroll] = [target.scrollLeft, target.scrollTop];
}, true);
