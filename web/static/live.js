// The connection: what the program is, and its recent changes.

import { ask, sleep } from './api.js';

const keptRecords = 500;

// live fires "pulse" about once a second and soon after any change, "structure"
// when objects or links may have changed, "status" when trouble begins or ends, and
// "restart" when another process answers.
export const live = Object.assign(new EventTarget(), {
  server: '',
  kin: true,
  write: false,
  rollback: false,
  trouble: null,
  connection: 0, // grows after each break, when another process may be answering
  records: [], // newest first
  began: 0, // when the recording of changes did
  health: {}, // how many objects are failed and degraded
  revision: 0, // stays 0 if the program takes no documents
  lastApply: '', // its time
  trial: null, // the apply that waits to be confirmed
  rejected: null, // the latest apply that did not take effect
  shape: 0, // grows when an object or a link may have changed
});

const fire = name => live.dispatchEvent(new Event(name));

async function untilVisible() {
  while (document.hidden) {
    await new Promise(resolve => document.addEventListener('visibilitychange', resolve, { once: true }));
  }
}

function absorb(reply, previous) {
  const recovered = live.trouble || reply.journal !== previous.journal;
  if (previous.journal && reply.journal !== previous.journal) {
    // The new journal numbers its records afresh, so they supersede none of the old.
    live.records = [{ kind: 'restart', at: reply.began }, ...live.records.map(r => ({ ...r, first: undefined }))];
    fire('restart');
  }
  live.began ||= reply.began;
  const superseded = new Set(reply.records.map(r => r.first));
  live.records = [...reply.records.reverse(), ...live.records.filter(r => !superseded.has(r.first))].slice(0, keptRecords);
  const { server, kin, write, rollback, failed, degraded, revision, 'last-apply': lastApply, trial = null, rejected = null } = reply;
  Object.assign(live, { server, kin, write, rollback, health: { failed, degraded }, revision, lastApply, trial, rejected, trouble: null });
  if (recovered) {
    live.connection++;
    fire('status');
  }
  // QEMU does not say when its tree changes.
  if (recovered || !live.kin || reply.structure !== previous.structure) {
    live.shape++;
    fire('structure');
  }
  fire('pulse');
}

export async function follow() {
  let previous = { journal: '', seq: 0 };
  for (let delay = 0; ; await sleep(delay)) {
    await untilVisible();
    try {
      const reply = await ask('poll', { journal: previous.journal, since: previous.seq });
      absorb(reply, previous);
      previous = reply;
      delay = 150;
    } catch (error) {
      live.trouble = error;
      fire('status');
      delay = Math.min(3000, 2 * delay + 100);
    }
  }
}
