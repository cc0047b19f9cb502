// The goodput chart. It follows fabric.js.
const CHART_BINS = 60;

function formatRate(bps) {
  const [unit, size] = [["Tb/s", 1e12], ["Gb/s", 1e9], ["Mb/s", 1e6], ["kb/s", 1e3]].find(([, size]) => bps >= size) ?? ["b/s", 1];
  return `${Number((bps / size).toPrecision(3))} ${unit}`;
}

// `outages` are pairs of times. The scale is a whole number of hosts' rates.
function drawChart(box, { start_s, bin_s, rates_bps }, outages, hostRate) {
  const { clientWidth: width, clientHeight: height } = box, em = parseFloat(getComputedStyle(box).fontSize) * 0.8;
  const [left, top, bottom] = [5.6 * em, 0.6 * em, height - 1.3 * em], span = CHART_BINS * bin_s;
  const most = hostRate * Math.max(1, Math.ceil(Math.max(...rates_bps) / hostRate - 0.001));
  const x = (t) => left + (width - left - 2) * Math.min(Math.max((t - start_s) / span, 0), 1);
  const y = (bps) => bottom - ((bottom - top) * bps) / most;
  box.replaceChildren();
  const svg = add(box, "svg", { role: "img", "aria-label": "Goodput over time" });
  const label = (text, x, y, anchor) => add(svg, "text", { x, y, "text-anchor": anchor, "dominant-baseline": "central" }, text);

  const points = rates_bps.map((bps, bin) => [x(start_s + (bin + 0.5) * bin_s), y(bps)]);
  if (points.length) {
    add(svg, "polygon", { class: "area", points: [[points[0][0], bottom], ...points, [points.at(-1)[0], bottom]] });
    add(svg, "polyline", { class: "curve", points });
  }
  for (const bps of [0, most / 2, most]) {
    add(svg, "line", { class: "rule", x1: left, x2: width, y1: y(bps), y2: y(bps) });
    label(bps ? formatRate(bps) : "0", left - 0.4 * em, y(bps), "end");
  }
  for (const [from, to] of outages) {
    add(svg, "rect", { class: "fault", x: x(from), y: top, width: Math.max(x(to) - x(from), 1), height: bottom - top });
  }
  ["start", "middle", "end"].forEach((anchor, half) => {
    const t = start_s + (half * span) / 2;
    label(half && start_s > 20 * span ? `+${formatTime(t - start_s)}` : formatTime(t, start_s + span), x(t), height - 0.55 * em, anchor);
  });
}
