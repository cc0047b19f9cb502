// The report's replay. It follows fabric.js, and replay.py makes its data.
const PLAY_MS = 15000;
const STEPS = 1000;
const MAX_NAMED = 6;

const root = document.currentScript.parentElement;
const data = JSON.parse(root.querySelector('script[type="application/json"]').textContent);
const [play, next, slider, clock, chooser, faults] = ["play", "next", "slider", "time", "flow", "faults"].map((name) => root.querySelector(`.replay-${name}`));
const view = new FabricView(root.querySelector(".replay-fabric"), data.shape);
let timer = null, t = 0;

function flowNow() {
  const flow = data.flows[chooser.selectedIndex];
  if (!flow) return null;
  const states = flow.routes.map(() => "good");
  for (const ev of flow.unused) states[ev] = "unused";
  for (const [when, ev, state] of flow.changes) if (when <= t) states[ev] = state;
  return { ...flow, states };
}

const middleOf = ({ from, to }) => (from + (to ?? data.end_s)) / 2;
const step = (seconds) => (STEPS * seconds) / (data.end_s || 1);

// An outage that is shorter than the slider's step takes the step that it falls in.
function followSlider() {
  const brief = data.outages.find((outage) => step((outage.to ?? Infinity) - outage.from) < 1 && Math.round(step(middleOf(outage))) === slider.valueAsNumber);
  t = brief ? middleOf(brief) : (data.end_s * slider.value) / STEPS;
  draw();
}

function goTo(outage) {
  t = middleOf(outage);
  slider.value = step(t);
  const link = Array.isArray(outage.links) ? outage.links[0] ?? 0 : 0;
  if (view.chosen) view.choose(outage.switches.length ? parseInt(outage.switches[0].slice(1), 10) : Math.floor(link / data.shape.links.length) + 1);
  draw();
}

function draw() {
  const marks = data.outages.filter((outage) => outage.from <= t && t < (outage.to ?? Infinity));
  view.show({ levels: data.frames.find(([from, to]) => from <= t && t <= to)?.[2], marks, flow: flowNow() });
  setText(clock, formatTime(t, data.end_s));
  set(slider, { "aria-valuetext": clock.textContent });
  const named = marks.slice(0, MAX_NAMED).map((mark) => mark.text), more = marks.length - named.length;
  setText(faults, marks.length ? `Faults now: ${named.join("; ")}${more ? `; and ${more} more` : ""}` : "No fault now.");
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
    followSlider();
    if (slider.valueAsNumber === STEPS) pause();
  }, 60);
};
slider.oninput = () => { pause(); followSlider(); };
const inOrder = data.outages.toSorted((a, b) => middleOf(a) - middleOf(b));
next.onclick = () => { pause(); goTo(inOrder.find((outage) => middleOf(outage) > t) ?? inOrder[0]); };
next.hidden = !inOrder.length;
chooser.onchange = draw;

const bars = data.outages.map(({ from, to }) => `M${step(from)} 0h${Math.max(step((to ?? data.end_s) - from), 1)}v1H${step(from)}z`);
add(root.querySelector(".replay-outages"), "path", { d: bars.join("") });
for (const flow of data.flows) add(chooser, "option", {}, `${flow.source} → ${flow.target} (${flow.name})`);
chooser.parentElement.hidden = !data.flows.length;
root.querySelector(".replay-notes").textContent = data.notes.join(" ");

// It opens on the most telling moment: the middle of the first outage, or else of the run.
slider.value = STEPS / 2;
if (data.outages.length) goTo(data.outages[0]);
else followSlider();
