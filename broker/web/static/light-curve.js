// The traces of a light curve, in either unit.

import { GREY, dateOf, shading } from "./charts.js";

const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "hexagon", "pentagon", "star"];
// No band has these, so that they cannot be taken for detections.
const SPECIAL = {
  limit: { name: "5σ limit", marker: { symbol: "arrow-bar-down-open", size: 10, opacity: 0.7 } },
  negative: { name: "negative flux, by its size", marker: { symbol: "circle-x-open", size: 10 } },
};
const WORDS = { detection: "", forced: ", forced", limit: ", 5σ limit", negative: ", negative flux" };
const WHEN = "<br>%{x|%Y-%m-%d %H:%M} UTC<br>MJD %{customdata:.4f}<extra></extra>";

function marksOf(band, rank, marks, unit) {
  const symbol = SYMBOLS[rank % SYMBOLS.length];
  const usual = marks.kind === "forced" ? { symbol: `${symbol}-open`, opacity: 0.6 } : { symbol };
  const hasError = marks.kind !== "limit";
  return {
    x: marks.mjd.map(dateOf),
    y: marks.y,
    customdata: marks.mjd,
    error_y: { array: marks.error, visible: hasError, thickness: 1, width: 0, color: band.colour },
    mode: "markers",
    marker: { color: band.colour, size: 7, ...(SPECIAL[marks.kind]?.marker ?? usual) },
    hovertemplate: `${band.name}${WORDS[marks.kind]}<br>%{y:.2f}${hasError ? " ± %{error_y.array:.2f}" : ""} ${unit}${WHEN}`,
    legendgroup: band.name,
    showlegend: false,
    meta: marks.kind,
  };
}

const keyOf = (name, marker, group = name) => ({ x: [null], y: [null], mode: "markers", name, marker, legendgroup: group });

function fitOf(band, x) {
  const { middle, low, high } = band.fit;
  const group = { legendgroup: band.name, showlegend: false };
  const line = { x, y: middle, mode: "lines", line: { color: band.colour, width: 1.5 }, hoverinfo: "skip", meta: "fit" };
  return [shading(x, low, high, band.colour, group), { ...line, ...group }];
}

function forecastOf({ mjd, middle, low, high, band, colour }, unit) {
  const x = mjd.map(dateOf);
  const hovertemplate = `${band}, forecast<br>%{y:.2f} ${unit}${WHEN}`;
  const line = { color: colour, dash: "dash", width: 2 };
  return [
    shading(x, low, high, colour, { legendgroup: "forecast" }),
    { x, y: middle, customdata: mjd, mode: "lines", line, name: "forecast", legendgroup: "forecast", hovertemplate, meta: "forecast" },
  ];
}

// The fitted points within the span set the range, and the others are drawn on its edge.
export function rangeOf({ bands, forecast }, [first, last]) {
  const series = bands.flatMap((band) => band.marks);
  if (forecast) series.push({ mjd: forecast.mjd, y: forecast.low }, { mjd: forecast.mjd, y: forecast.high });
  const values = series.flatMap(({ mjd, y }) => y.filter((_, i) => mjd[i] >= first && mjd[i] <= last));
  if (!values.length) return null;
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const margin = 0.08 * (high - low) || 0.5;
  return [low - margin, high + margin];
}

export function tracesOf({ bands, leftOut, forecast }, fitMjd, unit, range) {
  const x = fitMjd.map(dateOf);
  const kinds = new Set(bands.flatMap((band) => band.marks.map((marks) => marks.kind)));
  const onEdge = (y) => (range ? Math.min(Math.max(y, range[0]), range[1]) : y);
  const notFitted = {
    x: leftOut.mjd.map(dateOf), y: leftOut.y.map(onEdge), customdata: leftOut.mjd, mode: "markers", name: "not fitted",
    marker: { symbol: "x-thin-open", color: "#b5bec7", size: 6 }, legendrank: 2000, hovertemplate: `flagged or wild${WHEN}`, cliponaxis: false,
  };
  return [
    ...(leftOut.mjd.length ? [notFitted] : []),
    ...bands.filter((band) => band.fit).flatMap((band) => fitOf(band, x)),
    ...bands.flatMap((band, rank) => [
      keyOf(band.name, { color: band.colour, size: 7, symbol: SYMBOLS[rank % SYMBOLS.length] }),
      ...band.marks.map((marks) => marksOf(band, rank, marks, unit)),
    ]),
    ...(forecast ? forecastOf(forecast, unit) : []),
    ...Object.keys(SPECIAL).filter((kind) => kinds.has(kind)).map((kind) => keyOf(SPECIAL[kind].name, { ...SPECIAL[kind].marker, color: GREY })),
  ];
}
