"use strict";
// What all charts share. Labels reach the page as text nodes alone, and positions are indexes, so
// that a label may be anything and two may be alike. Colours are the style sheet's, light or dark.

const REAL = "var(--real)";
const SYNTHETIC = "var(--series-0)";
const MARK = "var(--mark)";
const FIXED_COLOURS = new Map([
  ["real", REAL],
  ["fresh real sample", REAL],
  ["chance", REAL],
  ["synthetic", SYNTHETIC],
  ["holdout", "var(--series-1)"],
]);
const COLOURS = 7;
const FONT = { fontSize: "11px" };
const LETTER_WIDTH = 6.4;
const ROW_HEIGHT = 20;

const asShare = d3.format(".3~p");
const asDecimal = d3.format(",.4~r");
const asNumber = (value) => (value === null ? "not applicable" : asDecimal(value));
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

// The middle goes, since names that begin alike, as one column's categories do, differ at the end.
function shortened(label, letters) {
  const [characters, head] = [[...label], Math.floor((letters - 1) / 2)];
  if (characters.length <= letters) return label;
  characters.splice(head, characters.length - letters + 1, "…");
  return characters.join("");
}

function seriesOf(chart) {
  return Object.entries(chart.series).map(([name, values], position) => ({
    name,
    values,
    position,
    colour: FIXED_COLOURS.get(name) ?? `var(--series-${(chart.is_paired ? position >> 1 : position) % COLOURS})`,
    style: chart.is_paired ? ["solid", "dashed"][position % 2] : "",
  }));
}

function legend(entries) {
  const keys = entries.map(({ name, colour, style = "" }) => {
    const swatch = element("i", style);
    swatch.style.color = colour;
    return element("span", "", swatch, element("span", "", name));
  });
  return element("div", "legend", ...keys);
}

// The legend's entries for the places that a chart marks.
const markKeys = (places, style) =>
  [...new Set(places.map(({ label }) => label))].map((name, index) => ({ name, colour: MARK, style: style(index) }));

// A plot that can say what lies at a point, given in the plot's own pixels.
const plotted = (options, describe) => Object.assign(Plot.plot({ style: FONT, ...options }), { describe });

const indexAt = (plot, axis, point) => Math.round(plot.scale(axis).invert(point["xy".indexOf(axis)]));

function nearest(plot, points, [left, top]) {
  const [x, y] = [plot.scale("x"), plot.scale("y")];
  return d3.least(points, (point) => Math.hypot(x.apply(point.x) - left, y.apply(point.y) - top));
}

// An axis that names as many of `labels` as fit in `pixels`, and the room that the names need.
function labelAxis(fullLabels, pixels, pixelsEach, letters) {
  // On an axis, a bin's start says enough. Pointing at it gives the whole name.
  const labels = fullLabels.map((label) => label.replace(/(.*) to < .*/, "from $1"));
  const stride = Math.ceil(labels.length / Math.max(1, Math.floor(pixels / pixelsEach)));
  const count = Math.floor((labels.length - 1) / stride) + 1;
  const longest = Math.min(letters, d3.max(labels, (label) => label.length) ?? 0);
  return {
    room: longest * LETTER_WIDTH + 12,
    options: {
      domain: [-0.5, labels.length - 0.5],
      ticks: count > 1 ? d3.quantize(d3.interpolateRound(0, labels.length - 1), count) : [0],
      tickFormat: (index) => shortened(labels[index] ?? "", letters),
      tickSize: stride > 1 ? 3 : 0,
      tickPadding: 4,
      label: null,
    },
  };
}

// Names lie flat where all of them fit, and slant where they do not.
function bottomAxis(labels, pixels, pixelsEach, letters) {
  const { room, options } = labelAxis(labels, pixels, pixelsEach, letters);
  if (room * options.ticks.length <= pixels) return { room: 22, options };
  const isCrowded = pixels / options.ticks.length < 18;
  return { room: isCrowded ? room : room * 0.62 + 10, options: { ...options, tickRotate: isCrowded ? -90 : -40 } };
}

// The frame of a chart that lists its labels downwards.
function listed(labels, width, rowHeight = ROW_HEIGHT) {
  const pixels = labels.length * rowHeight;
  const { room, options } = labelAxis(labels, pixels, 1, Math.floor((width * 0.5) / LETTER_WIDTH));
  const margins = { marginLeft: room, marginTop: 4, marginRight: 16, marginBottom: 36 };
  return { width, height: pixels + 40, ...margins, y: { ...options, reverse: true } };
}

// Bands right across a plot, over the runs of labels that its findings are about.
function bands(spans, along) {
  const ends = { [`${along}1`]: ({ first }) => first - 0.5, [`${along}2`]: ({ last }) => last + 0.5 };
  return Plot.rect(spans, {
    ...ends,
    fill: MARK,
    fillOpacity: 0.1,
    stroke: MARK,
    strokeOpacity: 0.7,
    ariaDescription: "marked",
  });
}
