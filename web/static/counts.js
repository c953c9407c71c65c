// Instance counts over time, sampled while the page is open.

import { ask, sleep } from './api.js';
import { svg } from './dom.js';
import { live } from './live.js';

const period = 2000;
const memory = 10 * 60 * 1000;

const steps = new Map(); // by class, each [time, count] at which its count changed; null while it is unknown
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
    if (series.at(-1)?.[1] !== instances) series.push([Math.max(time, series.at(-1)?.[0] ?? 0), instances]);
    while (series[1]?.[0] < time - memory) series.shift();
  }
  Object.assign(census, { classes, time });
}

// What the counts were between the last sample and the next is not known.
function interrupt() {
  for (const series of steps.values()) if (series.at(-1)[1] !== null) series.push([census.time + period / 2, null]);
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
const counts = name => seriesOf(name).flatMap(([, n]) => n ?? []);
export const growth = name => (counts(name).at(-1) ?? 0) - (counts(name)[0] ?? 0);
export const since = () => Math.max(began, census.time - memory);
export const peak = name => Math.max(0, ...counts(name));

// plot draws a class's count from since() until now, on a scale from zero.
// It leaves a gap where the count is unknown.
export function plot(name) {
  const [start, top] = [since(), Math.max(1, peak(name))];
  const x = time => (100 * Math.max(0, time - start)) / Math.max(1, census.time - start + period);
  const series = seriesOf(name);
  let [line, area] = ['', ''];
  series.forEach(([time, n], i) => {
    if (n === null) return;
    const [from, to, y] = [x(time), series[i + 1] ? x(series[i + 1][0]) : 100, 100 - (90 * n) / top];
    line += `${series[i - 1]?.[1] == null ? `M${from},` : 'V'}${y}H${to}`;
    area += `M${from},100V${y}H${to}V100z`;
  });
  return svg(new Set(counts(name)).size > 1 ? 'svg.plot' : 'svg.plot.flat',
    { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': `instances of ${name} over time` },
    svg('path.area', { d: area }), svg('path.line', { d: line }));
}
