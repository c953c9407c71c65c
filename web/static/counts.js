// Instance counts over time, sampled while the page is open.

import { ask, sleep } from './api.js';
import { live } from './live.js';
import { extend, memory, period, plot, valuesOf } from './plot.js';

const steps = new Map(); // the series of each class
let began;

// census holds the latest list of classes, and the time that it was read.
export const census = { classes: [], time: 0 };

export async function sample() {
  const classes = await ask('classes');
  const time = Date.now();
  began ??= time;
  const names = new Set(classes.map(c => c.name));
  for (const name of steps.keys()) if (!names.has(name)) steps.delete(name);
  for (const { name, instances } of classes) {
    const series = steps.get(name) ?? steps.set(name, time > began ? [[began, 0]] : []).get(name);
    extend(series, time, instances);
  }
  Object.assign(census, { classes, time });
}

// What the counts were between the last sample and the next is not known.
function interrupt() {
  for (const series of steps.values()) extend(series, census.time + period / 2, null);
}

export async function keepSampling() {
  live.addEventListener('restart', interrupt);
  live.addEventListener('status', () => live.trouble && interrupt());
  for (;;) {
    const start = performance.now();
    await sample().catch(interrupt); // the connection's status says why
    await sleep(Math.max(period, Math.min(15000, 10 * (performance.now() - start))));
  }
}

export const seriesOf = name => steps.get(name) ?? [[census.time, 0]];
const counts = name => valuesOf(seriesOf(name));
export const growth = name => (counts(name).at(-1) ?? 0) - (counts(name)[0] ?? 0);
export const since = () => Math.max(began, census.time - memory);
export const peak = name => Math.max(0, ...counts(name));
export const countPlot = name => plot(seriesOf(name), since(), census.time, `instances of ${name}`);
