// An object's charts. Those in time share their span, and the address keeps what is chosen.

import { dateOf, draw, inert, mjdOf, pageData, readMjd, timeText } from "./charts.js";
import { rangeOf, tracesOf } from "./light-curve.js";
import { startSpectrum } from "./spectrum.js";
import { effectsOf, namedNights } from "./why.js";

const SHORTEST_DAYS = 0.05;
const NARROWEST_HEATMAP = 0.01; // of the span: Plotly throws on an image that is under a pixel wide

const data = pageData();
const given = new URLSearchParams(location.search);
const [curve, effects, heatmap, classes] = ["light-curve", "effects", "heatmap", "classes"].map((id) => document.getElementById(id));
const switches = document.querySelectorAll("[data-units], [data-span]");
const view = {
  units: ["flux", "mag"].includes(given.get("units")) ? given.get("units") : data.units,
  span: given.get("span") === "all" ? "all" : "event",
  zoom: null, // in MJD
};

function remember(name, value) {
  given.set(name, value);
  history.replaceState(null, "", `?${given}${location.hash}`);
}

function withMargin([first, last]) {
  const margin = Math.max(0.02 * (last - first), 1);
  return [first - margin, last + margin];
}

const shownSpan = () => view.zoom ?? withMargin(data.spans[view.span]);
const timeAxis = (more) => ({ type: "date", range: shownSpan().map(dateOf), ...more });

function drawCurve() {
  const inMagnitudes = view.units === "mag";
  const range = rangeOf(data[view.units], shownSpan(), !inMagnitudes);
  const hidden = new Set(curve.data?.filter((trace) => trace.visible === "legendonly").map((trace) => trace.legendgroup));
  const traces = tracesOf(data[view.units], data.fitMjd, inMagnitudes ? "mag" : "µJy", range)
    .map((trace) => ({ ...trace, visible: hidden.has(trace.legendgroup) ? "legendonly" : true }));
  const yaxis = { title: { text: inMagnitudes ? "AB magnitude" : "Flux (µJy)" }, range: range && (inMagnitudes ? [range[1], range[0]] : [...range]) };
  const shapes = namedNights(data.why, shownSpan());
  return draw(curve, traces, { xaxis: timeAxis({}), yaxis, shapes, showlegend: true, dragmode: "zoom" }, { asOneRow: true });
}

function drawEffects() {
  if (!data.why) return;
  const yaxis = { title: { text: "Effect (log-odds)" }, range: [...data.why.range], fixedrange: true };
  const shapes = namedNights(data.why, shownSpan());
  return draw(effects, effectsOf(data.why, shownSpan()), { xaxis: timeAxis({ fixedrange: true }), yaxis, shapes, showlegend: false });
}

function drawHeatmap() {
  heatmap.hidden = !data.heatmap;
  if (!data.heatmap) return;
  const { wavelength, flux, lowest } = data.heatmap;
  const colorbar = {
    title: { text: "Fitted flux, as a share of the largest", side: "top", font: { size: 12 } },
    orientation: "h", x: 0, xanchor: "left", xpad: 0, y: 1, yanchor: "bottom", ypad: 6,
    lenmode: "pixels", len: 240, thickness: 8, outlinewidth: 0, tickvals: [lowest, (lowest + 1) / 2, 1],
  };
  const trace = {
    type: "heatmap", x: data.fitMjd.map(dateOf), y: wavelength, z: flux, zmin: lowest, zmax: 1,
    colorscale: "Cividis", colorbar, zsmooth: "best",
    describe: (i, row) => [`${timeText(data.fitMjd[i]).slice(0, 10)}, ${wavelength[row]} Å`, `${flux[row][i].toFixed(2)} of the largest flux`],
  };
  const [first, last] = shownSpan();
  const daysInView = Math.min(last, data.fitMjd.at(-1)) - Math.max(first, data.fitMjd[0]);
  const traces = daysInView > NARROWEST_HEATMAP * (last - first) ? [trace] : [];
  const yaxis = { title: { text: "Wavelength (Å)" }, range: [wavelength[0], wavelength.at(-1)], fixedrange: true };
  return draw(heatmap, traces, { xaxis: timeAxis({ fixedrange: true }), yaxis });
}

const probabilityText = (p) => (p > 0.999 ? ">0.999" : p < 0.001 ? "<0.001" : p.toFixed(3));

function drawClasses() {
  const { mjd, lines } = data.classes;
  classes.hidden = !lines.length;
  if (classes.hidden) return;
  const traces = lines.map(({ name, colour, isTop, y }) => ({
    x: mjd.map(dateOf), y, name: inert(name), mode: y.length > 60 ? "lines" : "lines+markers",
    line: { color: colour, shape: "hv", width: isTop ? 3 : 1.2 }, marker: { size: 5 },
    describe: (i) => [`${name} ${probabilityText(y[i])}`, `${timeText(mjd[i])} UTC`],
  }));
  const yaxis = { title: { text: "Probability" }, range: [-0.05, 1.05], fixedrange: true };
  return draw(classes, traces, { xaxis: timeAxis({ fixedrange: true }), yaxis });
}

function drawAllButCurve() {
  for (const button of switches) {
    const { units, span } = button.dataset;
    button.setAttribute("aria-pressed", units === view.units || (span === view.span && !view.zoom));
  }
  return Promise.all([drawEffects(), drawHeatmap(), drawClasses()]).catch(reportError); // the controls go on working
}

const drawAll = () => Promise.all([drawAllButCurve(), drawCurve()]);

// Scales the span around the point that is being read, or shifts it by a share of its length.
function move({ scale = 1, shift = 0 }) {
  const [[first, last], [earliest, latest]] = [shownSpan(), withMargin(data.spans.all)];
  const days = Math.min(Math.max(scale * (last - first), SHORTEST_DAYS), latest - earliest);
  const middle = (shift ? null : readMjd(curve)) ?? (first + last) / 2 + shift * days;
  const start = Math.min(Math.max(middle - days / 2, earliest), latest - days);
  view.zoom = [start, start + days];
  drawAll();
}

await drawAll();

curve.on("plotly_relayout", (change) => {
  if (!("xaxis.range[0]" in change || "xaxis.range[1]" in change)) return;
  view.zoom = curve.layout.xaxis.range.map(mjdOf);
  drawAllButCurve();
});
curve.on("plotly_doubleclick", () => {
  view.zoom = null;
  drawAll();
});
for (const button of switches) {
  button.addEventListener("click", () => {
    const [[name, value]] = Object.entries(button.dataset);
    Object.assign(view, { [name]: value }, name === "span" ? { zoom: null } : {});
    remember(name, value);
    drawAll();
  });
}
const MOVES = { in: { scale: 0.5 }, out: { scale: 2 }, earlier: { shift: -0.5 }, later: { shift: 0.5 } };
const KEYS = { "+": MOVES.in, "=": MOVES.in, "-": MOVES.out, PageUp: MOVES.earlier, PageDown: MOVES.later };
for (const button of document.querySelectorAll("[data-move]")) {
  button.addEventListener("mousedown", (event) => event.preventDefault()); // the chart keeps its point
  button.addEventListener("click", () => move(MOVES[button.dataset.move]));
}
document.getElementById("curve").addEventListener("keydown", (event) => {
  if (!(event.key in KEYS) || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  move(KEYS[event.key]);
});
startSpectrum(parseFloat(given.get("day")), (day) => remember("day", day));
