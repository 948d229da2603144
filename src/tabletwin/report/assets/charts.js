"use strict";
// One function for each kind of chart. Labels reach the page as text nodes alone, and positions
// are indexes, so that a label may be anything and two may be alike.

const GREY = "#a3adba";
const FIXED_COLOURS = new Map([["real", GREY], ["synthetic", "#1c64a8"], ["holdout", "#e69f00"]]);
// After Okabe and Ito, whose colours stay apart under every common colour blindness.
const PALETTE = ["#1c64a8", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#333333"];
const DASHES = [undefined, "6,3", "2,3"];
const BOX_COLOUR = "#d55e00";
const FONT = { fontSize: "11px" };
const LETTER_WIDTH = 6.2;
const SMALLEST_TEXT = 8;
const ROW_HEIGHT = 20;
// Beyond this many cells, a heat map is one image: as shapes it would stall the page.
const MOST_SHAPES = 2500;

const asShare = d3.format(".3~p");
const asNumber = d3.format(",.4~r");

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function shortened(label, letters) {
  const characters = [...label];
  return characters.length > letters ? `${characters.slice(0, letters - 1).join("")}…` : label;
}

function seriesOf(chart) {
  return Object.entries(chart.series).map(([name, values], position) => ({
    name,
    values,
    position,
    colour: FIXED_COLOURS.get(name) ?? PALETTE[(chart.is_paired ? position >> 1 : position) % PALETTE.length],
    style: chart.is_paired ? ["solid", "dashed"][position % 2] : "",
  }));
}

function legend(series) {
  const entries = series.map(({ name, colour, style = "" }) => {
    const swatch = element("i", style);
    swatch.style.color = colour;
    return element("span", "", swatch, name);
  });
  return element("div", "legend", ...entries);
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
      tickFormat: (index) => shortened(labels[index], letters),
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

function listed(labels, width) {
  const pixels = labels.length * ROW_HEIGHT;
  const { room, options } = labelAxis(labels, pixels, 1, Math.floor((width * 0.4) / LETTER_WIDTH));
  const margins = { marginLeft: room, marginTop: 4, marginRight: 16, marginBottom: 36 };
  return { width, height: pixels + 40, ...margins, style: FONT, y: { ...options, reverse: true } };
}

function bars(chart, width) {
  const series = seriesOf(chart);
  const indexes = d3.range(chart.labels.length);
  const format = chart.is_share ? asShare : asNumber;
  const thickness = 0.8 / series.length;
  const values = { label: chart.value_title, labelArrow: "none", grid: true, ticks: 4, tickSize: 0, tickFormat: format };
  const title = (index) =>
    [chart.labels[index], ...series.map((one) => `${one.name}: ${format(one.values[index])}`)].join("\n");
  const tallest = (index) => d3.max(series, (one) => one.values[index]);
  const [along, across] = chart.is_ordered ? ["x", "y"] : ["y", "x"];
  const marks = series.map((one) =>
    Plot.rect(indexes, {
      [`${along}1`]: (index) => index - 0.4 + one.position * thickness,
      [`${along}2`]: (index) => index - 0.4 + (one.position + 1) * thickness,
      [`${across}1`]: 0,
      [`${across}2`]: one.values,
      fill: (index) => (chart.is_faint?.[index] ? GREY : one.colour),
    }),
  );
  const pointer = chart.is_ordered ? Plot.pointerX : Plot.pointerY;
  marks.push(Plot.tip(indexes, pointer({ [along]: indexes, [across]: tallest, title })));
  let frame;
  if (chart.is_ordered) {
    const bottom = bottomAxis(chart.labels, width - 56, 30, 22);
    const margins = { marginLeft: 44, marginRight: 12, marginTop: 24, marginBottom: bottom.room };
    frame = { width, height: 160 + bottom.room, ...margins, style: FONT, x: bottom.options, y: values };
  } else {
    frame = { ...listed(chart.labels, width), x: values };
  }
  return [series.length > 1 ? legend(series) : "", Plot.plot({ ...frame, marks })];
}

function intervals(chart, width) {
  const y = d3.range(chart.labels.length);
  const [x1, x2] = d3.transpose(chart.intervals);
  const title = (index) => `${chart.labels[index]}\nrank ${chart.ranks[index]} (${x1[index]} to ${x2[index]})`;
  const last = d3.max([2, ...x2, ...chart.ranks]);
  const ticks = [1, ...d3.ticks(1, last, 5).filter((rank) => Number.isInteger(rank) && rank > 1)];
  const marks = [
    Plot.ruleY(y, { y, x1, x2, stroke: "#b5cde6", strokeWidth: 7, strokeLinecap: "round" }),
    Plot.dot(y, { y, x: chart.ranks, fill: PALETTE[0], r: 4, title, tip: "y" }),
  ];
  const x = { label: "rank", labelArrow: "none", grid: true, tickSize: 0, inset: 8, ticks, tickFormat: "d" };
  return [Plot.plot({ ...listed(chart.labels, width), x, marks })];
}

function forest(chart, width) {
  const series = seriesOf(chart);
  const rows = d3.range(chart.labels.length);
  const points = series.flatMap((one) =>
    rows
      .filter((row) => !one.values[row].includes(null))
      .map((row) => {
        const [x, x1, x2] = one.values[row];
        const title = `${chart.labels[row]}\n${one.name}: ${asNumber(x)} (${asNumber(x1)} to ${asNumber(x2)})`;
        return { x, x1, x2, title, y: row + (one.position - 0.5) * 0.36, colour: one.colour };
      }),
  );
  const frame = listed(chart.labels, width);
  const isSame = (row) => chart.conclusions[row] === "same";
  const marks = [
    Plot.ruleY(rows.slice(1), { y: (row) => row - 0.5, stroke: "#e6eaef" }),
    Plot.ruleX([chart.is_ratio ? 1 : 0], { strokeDasharray: "4,4" }),
    Plot.ruleY(points, { y: "y", x1: "x1", x2: "x2", stroke: "colour", strokeWidth: 2 }),
    Plot.dot(points, { x: "x", y: "y", fill: "colour", symbol: "square", r: 4, title: "title", tip: true }),
    Plot.text(rows, {
      y: rows,
      text: chart.conclusions,
      frameAnchor: "right",
      textAnchor: "start",
      dx: 12,
      fill: (row) => (isSame(row) ? "#5b6673" : BOX_COLOUR),
    }),
  ];
  const label = `${chart.value_title}, with its 95% interval`;
  const scale = chart.is_ratio ? { type: "log", tickFormat: "~g" } : {};
  const x = { ...scale, label, labelArrow: "none", labelAnchor: "center", ticks: width / 90, inset: 12 };
  const sizes = { height: rows.length * 1.6 * ROW_HEIGHT + 40, marginRight: 76 };
  return [legend(series), Plot.plot({ ...frame, ...sizes, x, color: { type: "identity" }, marks })];
}

function lines(chart, width) {
  const series = seriesOf(chart);
  const points = series.flatMap((one) =>
    chart.x.map((x, index) => ({ x, y: one.values[index], one })).filter(({ y }) => y !== null),
  );
  const marks = series.flatMap((one) => {
    const own = points.filter((point) => point.one === one);
    const ringed = own.filter(({ x }) => x === chart.marks[one.name]);
    const style = { x: "x", y: "y", stroke: one.colour, strokeWidth: 2 };
    const strokeDasharray = DASHES[chart.is_paired ? one.position % 2 : Math.floor(one.position / PALETTE.length) % DASHES.length];
    return [Plot.line(own, { ...style, strokeDasharray }), Plot.dot(ringed, { ...style, r: 5, fill: "white" })];
  });
  if (chart.baseline) {
    const { y, label } = chart.baseline;
    marks.unshift(
      Plot.ruleY([y], { strokeDasharray: "4,4" }),
      Plot.text([label], { y: () => y, frameAnchor: "left", dx: 6, dy: -8 }),
    );
  }
  const title = ({ x, y, one }) => `${one.name}\n${chart.x_title}: ${asNumber(x)}\n${chart.y_title}: ${asNumber(y)}`;
  marks.push(Plot.tip(points, Plot.pointer({ x: "x", y: "y", title })));
  const [first, last] = d3.extent(chart.x);
  const isCount = chart.x.every(Number.isInteger);
  const counts = isCount ? { ticks: d3.ticks(first, last, 8).filter(Number.isInteger), tickFormat: ",d" } : {};
  // Counts that grow by factors, as a wide table's do, would crowd into the left edge.
  const x = isCount && first > 0 && last > 4 * chart.x.length ? { type: "log", tickFormat: ",d" } : counts;
  const plot = Plot.plot({
    width,
    height: Math.min(300, Math.max(210, width * 0.4)),
    marginLeft: 48,
    marginBottom: 38,
    marginTop: 26,
    style: FONT,
    x: { ...x, label: chart.x_title, labelArrow: "none" },
    y: { label: chart.y_title, labelArrow: "none", grid: true, nice: true, ticks: 5, tickSize: 0 },
    marks,
  });
  return [legend(series), plot];
}

function heatScale(chart) {
  if (chart.scale === "signed") {
    return { type: "linear", domain: [-1, 0, 1], range: ["#b35806", "#f7f7f7", "#1c4f8c"], clamp: true };
  }
  const most = d3.max(Object.values(chart.panels).flat(2)) || 1;
  // The scale starts at a clear tint, so that a cell with one row stands out from an empty one.
  return { type: "sqrt", domain: [0, most], range: [0.16, 1], scheme: "blues" };
}

function heatPanel(chart, name, color, width, readout) {
  const rows = chart.panels[name];
  const isDensity = chart.scale !== "signed";
  const [across, down] = [chart.x_labels.length, chart.y_labels.length];
  const letters = width < 380 ? 13 : 18;
  const marginLeft = labelAxis(chart.y_labels, 1, 1, letters).room + (chart.y_title ? 16 : 0);
  const side = Math.min(width - marginLeft - 8, across * 60);
  const height = isDensity ? Math.min(Math.max(230, down * 12), 380, down * 36) : (side * down) / across;
  const left = labelAxis(chart.y_labels, height, isDensity && down > 16 ? 24 : SMALLEST_TEXT, letters);
  const bottom = bottomAxis(chart.x_labels, side, isDensity && across > 16 ? 36 : SMALLEST_TEXT, letters);
  const marginBottom = bottom.room + (chart.x_title ? 16 : 0);
  const values = rows.flat().map((value) => (isDensity && value === 0 ? null : value));
  const column = (_, index) => index % across;
  const row = (_, index) => Math.floor(index / across);
  const cells =
    values.length > MOST_SHAPES
      ? Plot.raster(values, { width: across, height: down, x1: -0.5, x2: across - 0.5, y1: -0.5, y2: down - 0.5, imageRendering: "pixelated" })
      : Plot.rect(values, {
          x1: (...cell) => column(...cell) - 0.5,
          x2: (...cell) => column(...cell) + 0.5,
          y1: (...cell) => row(...cell) - 0.5,
          y2: (...cell) => row(...cell) + 0.5,
          fill: values,
          shapeRendering: "crispEdges",
        });
  const titled = (label) => ({ label: label ? shortened(label, 36) : null, labelAnchor: "center", labelArrow: "none" });
  const plot = Plot.plot({
    width: marginLeft + side + 8,
    height: height + marginBottom + 20,
    marginLeft,
    marginBottom,
    marginTop: 20,
    marginRight: 8,
    style: { fontSize: `${Math.min(10, side / bottom.options.ticks.length)}px` },
    color,
    x: { ...bottom.options, ...titled(chart.x_title) },
    y: { ...left.options, ...titled(chart.y_title), reverse: !isDensity },
    marks: [
      cells,
      Plot.frame({ stroke: "#c9d0d9" }),
      Plot.text([name], { frameAnchor: "top-left", dy: -16, fontSize: 12, fontWeight: 600 }),
      Plot.rect(chart.boxes, {
        x1: (box) => box.x[0] - 0.5,
        x2: (box) => box.x[1] + 0.5,
        y1: (box) => box.y[0] - 0.5,
        y2: (box) => box.y[1] + 0.5,
        stroke: BOX_COLOUR,
        strokeWidth: 2,
      }),
    ],
  });
  plot.addEventListener("pointermove", (event) => {
    const [x, y] = d3.pointer(event, plot).map((at, axis) => Math.round(plot.scale("xy"[axis]).invert(at)));
    const value = rows[y]?.[x];
    const said = value === null ? "not applicable" : (isDensity ? asShare : asNumber)(value);
    readout.textContent = value === undefined ? "" : `${chart.y_labels[y]} × ${chart.x_labels[x]}, ${name}: ${said}`;
  });
  return element("div", "", plot);
}

function heatmaps(chart, width) {
  const names = Object.keys(chart.panels);
  const isLarge = chart.scale === "signed" && chart.x_labels.length > 12;
  const abreast = Math.max(1, Math.min(names.length, Math.floor(width / (isLarge ? 420 : 290))));
  const panelWidth = Math.min(560, Math.floor((width - 12 * abreast) / abreast));
  const color = heatScale(chart);
  const readout = element("div", "readout");
  const key = legend([...new Set(chart.boxes.map((box) => box.label))].map((name) => ({ name, colour: BOX_COLOUR, style: "hollow" })));
  const tickFormat = chart.scale === "signed" ? "~f" : asShare;
  const ramp = { width: 160, height: 28, marginTop: 4, marginLeft: 8, marginRight: 8, ticks: color.domain, tickSize: 0, tickFormat };
  key.prepend(chart.scale === "signed" ? "" : "share of rows", Plot.legend({ color, ...ramp }));
  const panels = names.map((name) => heatPanel(chart, name, color, panelWidth, readout));
  return [key, element("div", "panels", ...panels), readout];
}

const DRAW = { bars, forest, intervals, lines, heatmaps };
