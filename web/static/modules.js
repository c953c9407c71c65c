// The view of modules, and of what keeps each from unloading.

import { ifOffered } from './api.js';
import { badge, card, classLink, count, h, note, objectLink, plural, show } from './dom.js';
import { live } from './live.js';
import { paged } from './pager.js';
import { href } from './route.js';
import { inUnits } from './value.js';

const tones = { loaded: 'good', draining: 'warn', failed: 'bad' };

function reason(p) {
  switch (p.kind) {
    case 'subclass': return [classLink(p.name), ', of another module, derives from one of its classes or adopts one of its interfaces'];
    case 'dependent': return `the module ${p.name} requires it`;
    case 'call': return `${plural(p.count, 'call')} in flight`;
    default: return p.path ? [objectLink(p.path), h('span.type', ` ${p.name}`)] : [`${count(p.count)} of `, classLink(p.name), ' in no tree, but ', h('a', { href: '#draining' }, 'still held')];
  }
}

const pin = p => h('p', badge(p.kind), ' ', reason(p));

// The program lists only the first instances. Their classes list them all.
function otherInstances(m) {
  return m.classes.map(c => {
    const listed = m.pins.filter(p => p.kind === 'instance' && p.name === c.name).reduce((n, p) => n + p.count, 0);
    return c.instances > listed && h('p', h('a', { href: href('class', c.name) }, `and ${count(c.instances - listed)} more of ${c.name} →`));
  });
}

function moduleCard(m) {
  const fact = (name, ...value) => value[0] && [h('dt', name), h('dd', value)];
  const pins = m.pins ?? [];
  return card([m.id, h('span.type', m.version)], badge(m.state, tones[m.state]), h('dl.facts',
    fact('Error', m.error && h('span.error', m.error)),
    fact('File', m.file && h('span.value', m.file)),
    fact('Program', m.exec && h('span.value', m.exec)),
    fact('Process', m.pid && String(m.pid)),
    fact('SHA-256', m.sha256 && h('span.value', m.sha256)),
    fact('Limits', [m.memory && `${inUnits(m.memory) || `${JSON.stringify(m.memory)} bytes`} of memory`, m.timeout && `${m.timeout} a call`].filter(Boolean).join(', ') || null),
    fact('Requires', m.requires?.join(', ') || null),
    fact('Classes', m.classes?.length > 0 && h('div.chips', m.classes.map(c =>
      h('a.chip', { href: href('class', c.name) }, c.name, c.instances > 0 && h('span.tally', count(c.instances)))))),
    m.state !== 'linked' && fact('Pinned by', pins.length > 0 ? [paged(h('div'), `pins of ${m.id} ${m.version}`, pins, pin), otherInstances(m)] : h('span.none', 'nothing: it can be unloaded'))));
}

function draw(modules) {
  if (!modules) return note(live.kin ? 'This program does not load modules.' : `${live.server} does not report modules.`);
  return modules.toSorted((a, b) => (a.state === 'linked') - (b.state === 'linked')).map(moduleCard);
}

export function modulesView() {
  const body = h('div.modules');
  return {
    title: 'Modules',
    nodes: [h('div.head', h('h1', 'Modules')), body],
    refresh: async () => show(body, await ifOffered('modules'), draw),
  };
}
