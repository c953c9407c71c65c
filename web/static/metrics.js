// Plots of an object's metrics, sampled while it is on show.

import { ifOffered } from './api.js';
import { card, h, put } from './dom.js';
import { live } from './live.js';
import { extend, memory, period, plot, timeAxis, valuesOf } from './plot.js';

const keptObjects = 50;
const maxPause = 5 * period; // between two samples, beyond which the plot shows a gap

const traces = new Map(); // by path and then by metric; the least recently shown first

const figure = n => n.toLocaleString('en', Math.abs(n) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

function tracesOf(path) {
  const own = traces.get(path) ?? new Map();
  traces.delete(path);
  traces.set(path, own);
  if (traces.size > keptObjects) traces.delete(traces.keys().next().value);
  return own;
}

// add takes a sample into a trace. A counter is plotted as its rate, which is
// unknown across a gap and when the counter has begun again.
function add(trace, kind, sample) {
  const { series, last } = trace;
  const joined = last?.connection === sample.connection && sample.time - last.time <= maxPause;
  if (kind === 'counter') {
    const rate = joined && sample.value >= last.value ? (1000 * (sample.value - last.value)) / (sample.time - last.time) : null;
    extend(series, (last ?? sample).time, rate);
  } else {
    if (last && !joined) extend(series, last.time + period / 2, null);
    extend(series, sample.time, sample.value);
  }
  trace.last = sample;
}

function drawMetric({ name, kind, help, property }, { series, last }) {
  const start = Math.max(series[0][0], last.time - memory);
  const unit = kind === 'counter' ? '/s' : { seconds: ' s', bytes: ' B' }[name.split('_').at(-1)] ?? '';
  const [values, now] = [valuesOf(series), series.at(-1)[1]];
  return h('div.metric', { 'data-name': property, title: `${name}: ${help}` },
    h('p.label', h('span.name', property), h('span.value.scalar', now === null ? '…' : figure(now) + unit),
      h('span.about', [values.length > 0 && `peak ${figure(Math.max(...values))}${unit}`, kind === 'counter' && `${figure(last.value)} in all`].filter(Boolean).join(' · '))),
    plot(series, start, last.time, property), timeAxis(start, last.time));
}

// metricCard returns {el, refresh(path)}.
export function metricCard() {
  const el = h('div');
  let sampledAt = -Infinity;
  async function refresh(path) {
    if (performance.now() - sampledAt < period) return;
    sampledAt = performance.now();
    const report = await ifOffered('samples', { path });
    if (!report) return;
    const own = tracesOf(path);
    const families = report.families.filter(f => f.property && f.samples.length > 0); // the others tell its health
    for (const { name, kind, samples } of families) {
      if (!own.has(name)) own.set(name, { series: [] });
      add(own.get(name), kind, { connection: live.connection, time: Date.parse(report.time), value: Number(JSON.stringify(samples[0].value)) });
    }
    const problems = report.problems ?? [];
    put(el, families.length + problems.length > 0 && card('Metrics', 'sampled while on show',
      families.length > 0 && h('div.metrics', families.map(f => drawMetric(f, own.get(f.name)))), problems.map(text => h('p.empty.error', text))));
  }
  return { el, refresh };
}
