// The traces of a light curve, in either unit.

import { GREY, dateOf, shading, timeText } from "./charts.js";

const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "hexagon", "pentagon", "star"];
const PALE = "#a3adb8";
// No band has these, so that they cannot be taken for detections.
const SPECIAL = {
  limit: { name: "5σ limit", marker: { symbol: "triangle-down-open", size: 9, opacity: 0.8 } },
  negative: { name: "negative flux", marker: { symbol: "circle-x-open", size: 10 } },
  doubted: { name: "limit, not fitted", marker: { symbol: "triangle-down", size: 7, color: PALE, opacity: 0.7 } },
  shallow: { name: "shallow limit", marker: { symbol: "triangle-down-open", size: 7, color: PALE } },
  unsound: { name: "not fitted", marker: { symbol: "x-thin-open", size: 6, color: PALE } },
};
const WORDS = { detection: "detection", forced: "forced photometry", limit: "5σ limit", negative: "negative flux" };

const isSound = ({ use }) => use !== "wild" && use !== "flagged";
const setsRange = (marks) => isSound(marks) && marks.use !== "doubted" && !marks.isShallow;
const lookOf = (marks) => (!isSound(marks) ? "unsound" : marks.use === "doubted" ? "doubted" : marks.isShallow ? "shallow" : marks.kind);
const when = (mjd) => `${timeText(mjd)} UTC, MJD ${mjd.toFixed(4)}`;

function valueText(value, error, unit) {
  const digits = error > 0 && error < 0.01 ? 3 : 2;
  return `${value.toFixed(digits)}${error ? ` ± ${error.toFixed(digits)}` : ""} ${unit}`;
}

function marksOf(band, rank, marks, unit, range) {
  const [look, symbol] = [lookOf(marks), SYMBOLS[rank % SYMBOLS.length]];
  const usual = look === "forced" ? { symbol: `${symbol}-open`, opacity: 0.6 } : { symbol };
  const y = setsRange(marks) || !range ? marks.y : marks.y.map((value) => Math.min(Math.max(value, range[0]), range[1]));
  const describe = (i) => [
    `${band.name} ${WORDS[marks.kind]}${marks.kind === "negative" && unit === "mag" ? ", by its size" : ""}`,
    valueText(marks.y[i], marks.error[i], unit) + (y[i] === marks.y[i] ? "" : ", off the scale"),
    marks.raised?.[i] && `after adding ${marks.raised[i].toPrecision(3)} µJy for the template`,
    when(marks.mjd[i]),
    marks.note,
  ];
  return {
    x: marks.mjd.map(dateOf),
    y,
    error_y: { array: marks.error, visible: isSound(marks) && !marks.isShallow && marks.kind !== "limit", thickness: 1, width: 0, color: band.colour },
    mode: "markers",
    marker: { color: band.colour, size: 7, ...(SPECIAL[look]?.marker ?? usual) },
    cliponaxis: setsRange(marks),
    legendgroup: !setsRange(marks) ? look : band.name,
    showlegend: false,
    meta: look,
    describe,
  };
}

const keyOf = (name, marker, group) => ({ x: [null], y: [null], mode: "markers", name, marker, legendgroup: group });

function fitOf(band, x) {
  const { middle, low, high } = band.fit;
  const group = { legendgroup: band.name, showlegend: false };
  const line = { x, y: middle, mode: "lines", line: { color: band.colour, width: 1.5 }, meta: "fit" };
  return [shading(x, low, high, band.colour, group), { ...line, ...group }];
}

function forecastOf({ mjd, middle, low, high, band, colour }, unit) {
  const x = mjd.map(dateOf);
  const describe = (i) => [`${band} forecast`, valueText(middle[i], Math.abs(high[i] - low[i]) / 2, unit), when(mjd[i])];
  const line = { color: colour, dash: "dash", width: 2 };
  return [
    shading(x, low, high, colour, { legendgroup: "forecast" }),
    { x, y: middle, mode: "lines", line, name: "forecast", legendgroup: "forecast", meta: "forecast", describe },
  ];
}

// The points that bear on the fit set the range, and the others are drawn on its edge.
export function rangeOf({ bands, forecast }, [first, last], withZero) {
  const inSpan = (series) => series.flatMap(({ mjd, y }) => y.filter((_, i) => mjd[i] >= first && mjd[i] <= last));
  const marks = bands.flatMap((band) => band.marks);
  const ahead = forecast ? [forecast.low, forecast.high].map((y) => ({ mjd: forecast.mjd, y })) : [];
  const values = [inSpan([...marks.filter(setsRange), ...ahead]), inSpan(marks), marks.flatMap(({ y }) => y)].find((some) => some.length);
  if (!values) return null;
  if (withZero) values.push(0);
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const margin = 0.08 * (high - low) || 0.5;
  return [low - margin, high + margin];
}

export function tracesOf({ bands, forecast }, fitMjd, unit, range) {
  const x = fitMjd.map(dateOf);
  const points = bands.flatMap((band, rank) => band.marks.map((marks) => marksOf(band, rank, marks, unit, range)));
  const isPale = (trace) => trace.marker.color === PALE;
  const specialKey = (look) => {
    const { name, marker } = SPECIAL[look];
    return keyOf(look === "negative" && unit === "mag" ? `${name}, by its size` : name, { color: GREY, ...marker }, look);
  };
  return [
    ...bands.map((band, rank) => keyOf(band.name, { color: band.colour, size: 7, symbol: SYMBOLS[rank % SYMBOLS.length] }, band.name)),
    ...points.filter(isPale),
    ...bands.filter((band) => band.fit).flatMap((band) => fitOf(band, x)),
    ...points.filter((trace) => !isPale(trace)),
    ...(forecast ? forecastOf(forecast, unit) : []),
    ...Object.keys(SPECIAL).filter((look) => points.some((trace) => trace.meta === look)).map(specialKey),
  ];
}
