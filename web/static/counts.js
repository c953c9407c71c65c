// Instance counts over time, sampled while the page is open.

import { ask, sleep } from './api.js';
import { svg } from './dom.js';

const period = 2000;
const memory = 10 * 60 * 1000;

const steps = new Map(); // by class, each [time, count] at which its count changed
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
    if (series.at(-1)?.[1] !== instances) series.push([time, instances]);
    while (series[1]?.[0] < time - memory) series.shift();
  }
  Object.assign(census, { classes, time });
}

export async function keepSampling() {
  for (;;) {
    const start = performance.now();
    await sample().catch(() => {}); // the connection's status says why
    await sleep(Math.max(period, Math.min(15000, 10 * (performance.now() - start))));
  }
}

export const seriesOf = name => steps.get(name) ?? [[census.time, 0]];
export const growth = name => seriesOf(name).at(-1)[1] - seriesOf(name)[0][1];
export const since = () => Math.max(began, census.time - memory);
export const peak = name => Math.max(...seriesOf(name).map(([, n]) => n));

// plot draws a class's count from since() until now, on a scale from zero.
export function plot(name) {
  const [start, top] = [since(), Math.max(1, peak(name))];
  const x = time => (100 * Math.max(0, time - start)) / Math.max(1, census.time - start + period);
  const line = `${seriesOf(name).map(([time, n], i) => `${i ? `H${x(time)}V` : 'M0,'}${100 - (90 * n) / top}`).join('')}H100`;
  return svg(seriesOf(name).length > 1 ? 'svg.plot' : 'svg.plot.flat', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': `instances of ${name} over time` },
    svg('path.area', { d: `${line}V100H0z` }), svg('path.line', { d: line }));
}
