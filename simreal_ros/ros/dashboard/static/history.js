// A value and its interval, as the run goes on.

import { begin, colour, ticks, trace } from "./canvas.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [42, 12, 8, 20];

export function drawHistory(canvas, samples, axis) {
  const { context, width, height } = begin(canvas);
  if (!samples.length) return;
  // The interval at 0, before any evidence, would dwarf the rest, so it is let run off the chart.
  const scaled = samples.length > 1 ? samples.filter((one) => one.x) : samples;
  const means = samples.map((one) => one.mean);
  const least = Math.min(...means, ...scaled.map((one) => one.low));
  const most = Math.max(...means, ...scaled.map((one) => one.high));
  const margin = 0.1 * (most - least || Math.abs(most) || 1); // a flat curve has a scale too
  const [low, high] = [least - margin, most + margin];
  const [first, last] = [samples[0].x, Math.max(samples.at(-1).x, samples[0].x + 5)];
  const x = (at) => LEFT + ((at - first) / (last - first)) * (width - LEFT - RIGHT);
  const y = (value) => TOP + ((high - Math.min(Math.max(value, low), high)) / (high - low)) * (height - TOP - BOTTOM);
  const line = (key) => samples.map((one) => [x(one.x), y(one[key])]);

  Object.assign(context, { fillStyle: colour("faint"), strokeStyle: colour("line"), lineWidth: 1, textAlign: "right" });
  context.beginPath();
  for (const value of ticks(low, high, 5)) {
    trace(context, [[LEFT, y(value)], [width - RIGHT, y(value)]]);
    context.fillText(value, LEFT - 6, y(value) + 4);
  }
  context.stroke();
  context.textAlign = "center";
  ticks(first, last, 5).forEach((at, index) => {
    context.fillText(index ? at : `${at} ${axis}`, x(at), height - 3);
  });

  Object.assign(context, { fillStyle: colour("blue"), strokeStyle: colour("blue"), lineWidth: 2, globalAlpha: 0.22 });
  context.beginPath();
  trace(context, [...line("low"), ...line("high").reverse()]);
  context.fill();
  context.stroke(); // a single sample's interval has no area
  context.globalAlpha = 1;
  context.beginPath();
  trace(context, line("mean"));
  context.stroke();
  context.beginPath();
  context.arc(...line("mean").at(-1), 3.5, 0, 2 * Math.PI);
  context.fill();
}
