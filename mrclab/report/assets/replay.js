// The report's replay. It follows fabric.js, and replay.py makes its data.
const PLAY_MS = 15000;
const STEPS = 1000;

const root = document.currentScript.parentElement;
const data = JSON.parse(root.querySelector('script[type="application/json"]').textContent);
const [play, slider, clock, chooser, faults] = ["play", "slider", "time", "flow", "faults"].map((name) => root.querySelector(`.replay-${name}`));
const view = new FabricView(root.querySelector(".replay-fabric"), data.shape);
let timer = null;

function flowAt(t) {
  const flow = data.flows[chooser.selectedIndex];
  if (!flow) return null;
  const states = flow.routes.map(() => "good");
  for (const ev of flow.unused) states[ev] = "unused";
  for (const [when, ev, state] of flow.changes) if (when <= t) states[ev] = state;
  return { ...flow, states };
}

function draw() {
  const t = (data.end_s * slider.value) / STEPS;
  const marks = data.outages.filter((outage) => outage.from <= t && t < (outage.to ?? Infinity));
  view.show({ levels: data.frames.find(([from, to]) => from <= t && t <= to)?.[2], marks, flow: flowAt(t) });
  setText(clock, formatTime(t, data.end_s));
  set(slider, { "aria-valuetext": clock.textContent });
  setText(faults, marks.length ? `Faults now: ${marks.map((mark) => mark.text).join("; ")}` : "No fault now.");
}

function pause() {
  clearInterval(timer);
  timer = null;
  play.textContent = "Play";
}

play.onclick = () => {
  if (timer) return pause();
  const from = slider.valueAsNumber % STEPS, began = performance.now();
  play.textContent = "Pause";
  timer = setInterval(() => {
    slider.value = from + (STEPS * (performance.now() - began)) / PLAY_MS;
    draw();
    if (slider.valueAsNumber === STEPS) pause();
  }, 60);
};
slider.oninput = () => { pause(); draw(); };
chooser.onchange = draw;

const step = (t) => (STEPS * t) / (data.end_s || 1);
const bars = data.outages.map(({ from, to }) => `M${step(from)} 0h${Math.max(step((to ?? data.end_s) - from), 1)}v1H${step(from)}z`);
add(root.querySelector(".replay-outages"), "path", { d: bars.join("") });
for (const flow of data.flows) add(chooser, "option", {}, `${flow.source} → ${flow.target} (${flow.name})`);
chooser.parentElement.hidden = !data.flows.length;
root.querySelector(".replay-notes").textContent = data.notes.join(" ");

// It opens on the most telling moment: the middle of the first outage, or else of the run.
const [first] = data.outages;
slider.value = step(first ? (first.from + (first.to ?? data.end_s)) / 2 : data.end_s / 2);
if (first && !view.fitsSideBySide) {
  const link = Array.isArray(first.links) ? first.links[0] ?? 0 : 0;
  view.choose(first.switches.length ? parseInt(first.switches[0].slice(1), 10) : Math.floor(link / data.shape.links.length) + 1);
}
draw();
