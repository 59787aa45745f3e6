// An object's charts. The three in time share their span, and the address keeps what is chosen.

import { dateOf, draw, inert, mjdOf, pageData, shading } from "./charts.js";
import { rangeOf, tracesOf } from "./light-curve.js";

const data = pageData();
const given = new URLSearchParams(location.search);
const [curve, heatmap, classes] = ["light-curve", "heatmap", "classes"].map((id) => document.getElementById(id));
const view = {
  units: given.get("units") === "flux" ? "flux" : "mag",
  span: given.get("span") === "all" ? "all" : "event",
  zoom: null, // in MJD
};

function remember(name, value) {
  given.set(name, value);
  history.replaceState(null, "", `?${given}${location.hash}`);
}

function shownSpan() {
  const [first, last] = data.spans[view.span];
  const margin = Math.max(0.02 * (last - first), 1);
  return view.zoom ?? [first - margin, last + margin];
}

const timeAxis = (more) => ({ type: "date", range: shownSpan().map(dateOf), ...more });

function drawCurve() {
  const inMagnitudes = view.units === "mag";
  const range = rangeOf(data[view.units], shownSpan());
  for (const button of document.querySelectorAll(".switch button")) {
    const { units, span } = button.dataset;
    button.setAttribute("aria-pressed", units === view.units || (span === view.span && !view.zoom));
  }
  return draw(curve, tracesOf(data[view.units], data.fitMjd, inMagnitudes ? "mag" : "µJy", range), {
    xaxis: timeAxis({}),
    yaxis: { title: { text: inMagnitudes ? "AB magnitude" : "Flux (µJy)" }, range: range && (inMagnitudes ? [range[1], range[0]] : [...range]) },
    showlegend: true,
  });
}

function drawHeatmap() {
  heatmap.hidden = !data.heatmap;
  if (!data.heatmap) return;
  const trace = {
    type: "heatmap", x: data.fitMjd.map(dateOf), y: data.heatmap.wavelength, z: data.heatmap.flux,
    colorscale: "Cividis", showscale: false, zsmooth: "best", hoverongaps: false,
    hovertemplate: "%{x|%Y-%m-%d}, %{y:.0f} Å<br>%{z:.2f} of the peak<extra></extra>",
  };
  draw(heatmap, [trace], { xaxis: timeAxis({ fixedrange: true }), yaxis: { title: { text: "Wavelength (Å)" }, fixedrange: true }, dragmode: false });
}

function drawClasses() {
  classes.hidden = !data.classes.lines.length;
  if (classes.hidden) return;
  const traces = data.classes.lines.map(({ name, colour, isTop, y }) => ({
    x: data.classes.mjd.map(dateOf), y, name: inert(name), mode: y.length > 60 ? "lines" : "lines+markers",
    line: { color: colour, shape: "hv", width: isTop ? 3 : 1.2 }, marker: { size: 5 },
    hovertemplate: `${inert(name)} %{y:.3f}<br>%{x|%Y-%m-%d %H:%M} UTC<extra></extra>`,
  }));
  const yaxis = { title: { text: "Probability" }, range: [-0.05, 1.05], fixedrange: true };
  draw(classes, traces, { xaxis: timeAxis({ fixedrange: true }), yaxis, dragmode: false });
}

function drawAll() {
  drawHeatmap();
  drawClasses();
  return drawCurve();
}

const spectrum = document.getElementById("spectrum");
const dayField = spectrum.querySelector("input");

async function drawSpectrum() {
  const [chart, note] = [spectrum.querySelector(".chart"), spectrum.querySelector("[role=status]")];
  const reply = await fetch(`${spectrum.dataset.source}?${new URLSearchParams({ day: dayField.value })}`);
  const rows = await reply.json();
  chart.hidden = !reply.ok;
  if (!reply.ok) {
    note.textContent = `None: ${rows.detail}.`;
    return;
  }
  const isGuessed = rows.some((row) => row.extrapolated);
  note.textContent = isGuessed ? "The dotted part is extrapolated: no band there was measured around that day." : "";
  const x = rows.map((row) => row.wavelength_aa);
  const flux = (sigmas) => rows.map((row) => (row.flux_njy + sigmas * row.flux_err_njy) / 1000);
  const line = (y, dash) => ({ x, y, mode: "lines", line: { color: "#0072B2", dash }, hovertemplate: "%{x:.0f} Å: %{y:.2f} µJy<extra></extra>" });
  const measured = flux(0).map((value, i) => (rows[i].extrapolated ? null : value));
  draw(chart, [shading(x, flux(-1), flux(1), "#0072B2"), line(flux(0), "dot"), line(measured, "solid")], {
    xaxis: { title: { text: "Wavelength (Å)" }, fixedrange: true },
    yaxis: { title: { text: "Flux (µJy)" }, rangemode: "tozero", fixedrange: true },
    showlegend: false,
    dragmode: false,
  });
}

await drawAll();

curve.on("plotly_relayout", (change) => {
  if (!("xaxis.range[0]" in change || "xaxis.range[1]" in change)) return;
  view.zoom = curve.layout.xaxis.range.map(mjdOf);
  drawHeatmap();
  drawClasses();
});
curve.on("plotly_doubleclick", () => {
  view.zoom = null;
  drawAll();
});
for (const button of document.querySelectorAll(".switch button")) {
  button.addEventListener("click", () => {
    const [[name, value]] = Object.entries(button.dataset);
    Object.assign(view, { [name]: value }, name === "span" ? { zoom: null } : {});
    remember(name, value);
    drawAll();
  });
}
spectrum.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  remember("day", dayField.value);
  drawSpectrum();
});
if (Number.isFinite(parseFloat(given.get("day")))) dayField.value = parseFloat(given.get("day"));
drawSpectrum();
