// The explanation in time: the effect of each night, and the nights that its summary names.

import { dateOf, timeText } from "./charts.js";

const [FOR, AGAINST, NAMED] = ["#0072B2", "#D55E00", "#F0E44259"];
const DAY_MS = 86_400_000;

export function namedNights(why, [first, last]) {
  if (!why?.named) return [];
  const margin = 0.008 * (last - first);
  const [x0, x1] = [why.named[0] - margin, why.named[1] + margin].map(dateOf);
  return [{ type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, fillcolor: NAMED, line: { width: 0 }, layer: "below" }];
}

export function effectsOf({ mjd, effect, words }, [first, last]) {
  const color = effect.map((one) => (one > 0 ? FOR : AGAINST));
  const x = mjd.map(dateOf);
  return [
    { type: "bar", x, y: effect, width: 0.005 * (last - first) * DAY_MS, marker: { color } },
    { x, y: effect, mode: "markers", marker: { color, size: 5 }, meta: "effect", describe: (i) => [words[i], `${timeText(mjd[i])} UTC`] },
  ];
}
