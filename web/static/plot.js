// Plots of a number over time.

import { clock, h, svg } from './dom.js';

export const period = 2000; // between samples
export const memory = 10 * 60 * 1000;

// A series lists each [time, value] at which a value changed. The value is null while it is unknown.
export function extend(series, time, value) {
  if (series.at(-1)?.[1] !== value) series.push([Math.max(time, series.at(-1)?.[0] ?? 0), value]);
  while (series[1]?.[0] < time - memory) series.shift();
}

export const valuesOf = series => series.flatMap(([, value]) => value ?? []);

// plot draws a series from start until end, on a scale that takes in zero. It leaves a gap where the value is unknown.
export function plot(series, start, end, label) {
  const values = valuesOf(series);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const x = time => (100 * Math.max(0, time - start)) / (end - start + period);
  const y = value => 100 - (90 * (value - low)) / (high - low || 1);
  let [line, area] = ['', ''];
  series.forEach(([time, value], i) => {
    if (value === null) return;
    const [from, to] = [x(time), series[i + 1] ? x(series[i + 1][0]) : 100];
    line += `${series[i - 1]?.[1] == null ? `M${from},` : 'V'}${y(value)}H${to}`;
    area += `M${from},${y(0)}V${y(value)}H${to}V${y(0)}z`;
  });
  return svg(new Set(values).size > 1 ? 'svg.plot' : 'svg.plot.flat',
    { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': `${label} over time` },
    svg('path.area', { d: area }), svg('path.line', { d: line }));
}

export const timeAxis = (start, end) => h('p.axis.about', h('span', clock(start)), h('span', clock(end)));
