// The four charts, on uPlot. Pointing at one puts that step's values into its legend.

import { byId, fill, make } from "./dom.js";
import { count, duration, minute, points, weekday } from "./format.js";

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const FONT = `11px ${getComputedStyle(document.body).fontFamily}`;
const WHOLE_STEPS = Array.from({ length: 10 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();
const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;

const decade = (round, value) => 10 ** round(Math.log10(value));
const isWeek = (plot) => plot.scales.x.max - plot.scales.x.min > 2 * 86400;

const axis = (options) => ({
  stroke: () => colour("faint"),
  font: FONT,
  ticks: { show: false },
  grid: { stroke: () => colour("line"), width: 1 },
  ...options,
});
const bottom = (options) => axis({ grid: { show: false }, size: 24, ...options });
const TIME_AXIS = bottom({
  space: (plot) => (isWeek(plot) ? 30 : 60),
  incrs: [300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800],
  values: (plot, ticks) => ticks.map(isWeek(plot) ? (tick) => (minute(tick) === "00:00" ? weekday(tick) : "") : minute),
});
const COUNTS = {
  axis: axis({ size: 36, space: 28, incrs: WHOLE_STEPS, values: (_, ticks) => ticks.map((tick) => compact(tick)) }),
  scale: { range: (_, __, most) => [0, Math.max(2, most * 1.15)] },
};
const SECONDS = {
  axis: axis({
    size: 50,
    splits: (_, __, least, most) => [1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10, 100].filter((s) => s >= least && s <= most),
    filter: (_, ticks) => ticks,
    values: (_, ticks) => ticks.map(duration),
  }),
  scale: {
    distr: 3,
    range: (_, least, most) => [0.99 * decade(Math.floor, least ?? 0.001), 1.01 * decade(Math.ceil, most ?? 0.01)],
  },
};

class Chart {
  /** `series`: [name, tone] from the bottom up. They are stacked bars of counts, or with `lines`, lines of seconds. */
  constructor(id, series, whenEmpty, { lines = false, x = TIME_AXIS, draw = [] } = {}) {
    Object.assign(this, { series, lines, whenEmpty, card: byId(id), legend: make("div.legend") });
    const box = make("div.plot");
    this.note = make("p.note", "Not known yet.");
    this.card.append(this.legend, box, this.note);
    this.card.classList.add("empty");
    const y = lines ? SECONDS : COUNTS;
    const look = (tone) =>
      lines
        ? { stroke: () => colour(tone), width: 1.5, points: { show: true, size: 4, fill: () => colour(tone) } }
        : { fill: () => colour(tone), width: 0, points: { show: false }, paths: uPlot.paths.bars({ size: [0.76] }) };
    const options = {
      width: box.clientWidth,
      height: box.clientHeight,
      padding: [8, 16, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
      scales: { x: { time: x === TIME_AXIS, range: () => this.view?.range ?? [0, 1] }, y: y.scale },
      axes: [x, y.axis],
      series: [{}, ...series.map(([, tone]) => look(tone)).reverse()], // the tallest bar is drawn first
      hooks: { setCursor: [(plot) => this.describe(plot.cursor.idx)], draw },
    };
    this.plot = new uPlot(options, [[], ...series.map(() => [])], box);
    new ResizeObserver(() => this.plot.setSize({ width: box.clientWidth, height: box.clientHeight })).observe(box);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.plot.redraw(true, true));
  }

  /** `view`: where each step starts, their width, a column of values for each series, and what to call them. */
  show(view) {
    const { starts, step, columns } = view;
    this.view = { range: [starts[0], starts.at(-1) + step], ...view };
    let below = starts.map(() => 0);
    const stacked = (column) => {
      below = below.map((sum, at) => sum + column[at]);
      return below.map((sum, at) => (column[at] ? sum : null));
    };
    const drawn = this.lines ? [...columns] : columns.map(stacked);
    fill(this.note, this.whenEmpty);
    this.card.classList.toggle("empty", !columns.some((column) => column.some(Boolean)));
    this.plot.setData([starts.map((start) => start + step / 2), ...drawn.reverse()]);
    this.describe(this.plot.cursor.idx);
  }

  describe(at) {
    if (!this.view) return;
    const { columns, name, unit } = this.view;
    const keys = this.series.map(([label, tone], number) => {
      const value = at != null && make("b", ` ${(this.lines ? duration : count)(columns[number][at])}`);
      return (tone !== "unscanned" || columns[number].some(Boolean)) && make(`span.dot.${tone}`, label, value);
    });
    fill(this.legend, ...keys, make("span.step", at == null ? unit : name(at)));
  }
}

let thresholds = {};

function drawThresholds(plot) {
  const { ctx, bbox } = plot;
  const ratio = uPlot.pxRatio;
  ctx.save();
  ctx.font = FONT.replace("11px", `${11 * ratio}px`);
  ctx.strokeStyle = ctx.fillStyle = colour("faint");
  ctx.lineWidth = ratio;
  ctx.textBaseline = "top";
  ctx.setLineDash([3 * ratio, 3 * ratio]);
  Object.entries(thresholds).forEach(([name, score], number) => {
    const [x, y] = [Math.round(plot.valToPos(score, "x", true)), bbox.top + (number === 2 ? 7 : -7) * ratio];
    ctx.beginPath();
    ctx.moveTo(x, y);
    ctx.lineTo(x, bbox.top + bbox.height);
    ctx.stroke();
    ctx.textAlign = name === "unsure" ? "right" : "left";
    ctx.fillText(`${name} ${score}`, x + (name === "unsure" ? -4 : 4) * ratio, y);
  });
  ctx.restore();
}

const VERDICTS = ["ham", "unsure", "spam", "unscanned"].map((verdict) => [verdict, verdict]);
const NO_MAIL = "No mail in this period.";
const SCORE_AXIS = bottom({ space: 36, incrs: [5, 10, 20], values: (_, ticks) => ticks.map((at) => points(at, 0)) });
const verdicts = new Chart("verdicts", VERDICTS, NO_MAIL);
const scores = new Chart("scores", VERDICTS.slice(0, 3), NO_MAIL, { x: SCORE_AXIS, draw: [drawThresholds] });
const latency = new Chart("latency", [["median", "ham"], ["99%", "second"]], NO_MAIL, { lines: true });
const corrections = new Chart(
  "corrections",
  [["missed spam", "spam"], ["rescued ham", "ham"]],
  "No user has corrected a verdict in this period.",
);

export function showCharts({ starts, step, series, scores: { edges, counts } }, newThresholds) {
  const name = (at) => `${step > 60 ? weekday(starts[at]) : ""} ${minute(starts[at])}`;
  const unit = { 60: "per minute", 1800: "per half hour" }[step] ?? `per ${step / 3600} hours`;
  const overTime = (...names) => ({ starts, step, name, unit, columns: names.map((each) => series[each]) });
  verdicts.show(overTime("ham", "unsure", "spam", "unscanned"));
  latency.show({ ...overTime("p50", "p99"), unit: "" });
  corrections.show(overTime("missed_spam", "rescued_ham"));

  thresholds = newThresholds;
  const bins = [edges[0] - 1, ...edges];
  const zone = (start) => (start + 0.5 >= thresholds.spam ? 2 : start + 0.5 > thresholds.unsure ? 1 : 0);
  const used = [...bins.filter((_, at) => counts[at]), -10, Math.min(thresholds.reject ?? thresholds.spam, 30) + 8];
  scores.show({
    starts: bins,
    step: 1,
    range: [Math.min(...used) - 1, Math.max(...used) + 2],
    columns: [0, 1, 2].map((number) => counts.map((value, at) => (zone(bins[at]) === number ? value : 0))),
    unit: "",
    name: (at) =>
      at === 0
        ? `up to ${points(edges[0], 0)}`
        : `from ${points(bins[at], 0)}${at < edges.length ? ` to ${points(edges[at], 0)}` : ""}`,
  });
}
