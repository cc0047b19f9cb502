// The live page. It follows fabric.js and chart.js, and view.py makes its data.
const REFUSAL_MS = 6000;

const byId = (id) => document.getElementById(id);
const setup = JSON.parse(byId("setup").textContent);
const headers = { "X-Token": new URLSearchParams(location.search).get("token") };
let state = {}, chosenFlow = "", refusal = { until: 0 }, asked = 0, drawn = 0;

const view = new FabricView(byId("fabric"), setup.shape, (nodes, marks) => {
  if (byId("controls").disabled) return;
  act(marks.length ? { do: "repair", faults: marks.map((mark) => mark.fault) } : { do: "fail", nodes });
});

async function ask(path, options = {}) {
  const response = await fetch(path, { headers, ...options }).catch(() => {
    throw new Error("the lab does not answer. It has ended, or the connection to it has.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function warn(text) {
  const shown = performance.now() < refusal.until ? refusal.text : text;
  setText(byId("alert"), sentence(shown ?? ""));
  byId("alert").hidden = !shown;
}

async function act(action) {
  try {
    await ask("action", { method: "POST", body: JSON.stringify(action) });
    refusal = { until: 0 };
  } catch (error) {
    refusal = { text: error.message, until: performance.now() + REFUSAL_MS };
  }
  await refresh();
}

// Whether the lab answered.
async function refresh() {
  const turn = ++asked;
  try {
    const answer = await ask(`state?flow=${encodeURIComponent(chosenFlow)}`);
    byId("controls").disabled = false;
    if (answer.busy) warn("the lab is busy. The page will catch up.");
    else if (turn > drawn) [drawn, state] = [turn, answer], draw();
    return true;
  } catch (error) {
    byId("controls").disabled = true;
    warn(error.message);
    return false;
  }
}

// A hidden page asks nothing, so it costs the lab nothing and virtual time stands still.
async function poll() {
  const began = performance.now(), answered = document.hidden || (await refresh());
  setTimeout(poll, answered ? Math.max(setup.poll_ms, Math.min(performance.now() - began, 800)) : 5000);
}

function draw() {
  view.show(state);
  const troubles = [state.error, state.failure, state.invalid && `these figures are not valid: ${state.invalid}`];
  warn(troubles.filter(Boolean).map(sentence).join(". "));
  drawTime();
  drawFlows();
  drawFaults();
  const rates = state.goodput.rates_bps;
  setText(byId("rate"), rates.length ? formatRate(rates.at(-1)) : "not yet measured");
  drawChart(byId("chart"), state.goodput, state.outages, setup.host_rate_bps);
}

function drawTime() {
  setText(byId("clock"), formatTime(state.now_s));
  setText(byId("pause"), state.paused ? "Resume" : "Pause");
  const speeds = byId("slowdown");
  if (document.activeElement !== speeds) speeds.value = state.slowdown;
  for (const option of speeds.options) {
    const slowdown = Number(option.value), lagging = state.lagging && slowdown === state.slowdown;
    setText(option, lagging ? `over ${slowdown.toLocaleString("en")}× slower` : slowdown === 1 ? "real time" : `${slowdown.toLocaleString("en")}× slower`);
  }
}

function drawFlows() {
  const chooser = byId("flow"), look = JSON.stringify(state.flows);
  if (chooser.dataset.look !== look) {
    chooser.dataset.look = look;
    chooser.replaceChildren();
    for (const [name, source, target] of state.flows) add(chooser, "option", { value: name }, `${source} → ${target}${name.includes("/") ? "" : ` (${name})`}`);
    if (!state.flows.length) add(chooser, "option", { value: "" }, "no traffic");
  }
  if (chooser.value !== (state.flow?.name ?? "")) chooser.value = state.flow?.name ?? "";
  chooser.disabled = !state.running;
  byId("stop").disabled = !state.can_stop;
  setText(byId("programs"), `Programs: ${state.programs.join("; ")}`);
  byId("programs").hidden = !state.programs.length;
  const counts = Object.keys(PATHS).map((word) => [state.flow?.states.filter((each) => each === word).length, word]);
  setText(byId("tally"), state.running ? counts.filter(([count]) => count).map((pair) => pair.join(" ")).join(", ") : "Press Start.");
}

function drawFaults() {
  const { marks, health } = state;
  setText(byId("faults"), marks.map((mark) => mark.text).join("; ") || "Click a link or a switch to fail it.");
  byId("faults").classList.toggle("some", marks.length > 0);
  byId("repair").disabled = !marks.length;
  const probing = state.paused ? "Time is paused, so the probes cannot move. Press Resume." : "The hosts are probing…";
  const found = health && (health.at_s === null ? probing : `${health.sentences.map(sentence).join("\n")} (At ${formatTime(health.at_s)}.)`);
  setText(byId("findings"), found ?? "Hosts find what is broken by probing.");
}

function fitPattern() {
  byId("source").parentElement.hidden = byId("pattern").value !== "write";
  byId("target").parentElement.hidden = byId("pattern").value === "permutation";
}

byId("name").textContent = setup.name;
document.title = `${setup.name} · mrclab`;
for (const host of setup.agent_hosts) for (const id of ["source", "target"]) add(byId(id), "option", {}, host);
byId("start").disabled = setup.agent_hosts.length < 2;
byId("health").disabled = !setup.agent_hosts.length;
byId("target").selectedIndex = byId("target").length - 1;
for (const value of setup.slowdowns) add(byId("slowdown"), "option", { value });
byId("slowdown").hidden = byId("pause").hidden = !setup.slowdowns.length;

byId("pattern").onchange = fitPattern;
byId("start").onclick = (event) => {
  if (event.detail > 1) return; // the rest of a double click
  const [source, target] = ["source", "target"].map((id) => (byId(id).parentElement.hidden ? null : byId(id).value));
  act({ do: "start", pattern: byId("pattern").value, source, target });
};
for (const id of ["stop", "repair", "health"]) byId(id).onclick = () => act({ do: id });
byId("pause").onclick = () => act({ do: "pace", paused: !state.paused });
byId("slowdown").onchange = () => act({ do: "pace", slowdown: Number(byId("slowdown").value) });
byId("flow").onchange = () => {
  [chosenFlow, drawn] = [byId("flow").value, asked]; // an answer that is on its way is about the old choice
  refresh();
};
fitPattern();
poll();
