// The drawing of a fabric, for the replay and the live page. fabric_data.py makes its data.
// Every state has a shape or a word as well as a colour, and names only ever become text nodes.
"use strict";

const LOAD_STEPS = 20;
const SIDE_BY_SIDE_LINKS = 100; // in a plane; with more, planes are shown one at a time
const MAX_DRAWN_LINKS = 4000; // of a plane; with more, only the busiest and the faulty are drawn
const NARROW = 700; // pixels
const MAX_ZOOM = 32;
const FAULTS = { // the gravest first
  down: ["✕", "failed"], flap: ["~", "flapping"], loss: ["%", "lossy"], slow: ["▼", "slowed"], deny: ["⊘", "denied"],
};
const PATHS = { good: "✓", skip: "»", bad: "✕", denied: "⊘", spare: "·", unused: "·" };

function add(parent, tag, attributes = {}, text = "") {
  const isSvg = tag === "svg" || parent instanceof SVGElement;
  const element = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  set(element, attributes).textContent = text;
  return parent.appendChild(element);
}

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
  }
  return element;
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function formatTime(seconds, like = seconds) {
  const [unit, size] = like >= 1 || !like ? ["s", 1] : like >= 1e-3 ? ["ms", 1e-3] : ["µs", 1e-6];
  return `${(seconds / size).toFixed(like / size >= 100 ? 1 : 2)} ${unit}`;
}

function gravest(marks) {
  return marks.length ? Object.keys(FAULTS).find((kind) => marks.some((mark) => mark.kind === kind)) : undefined;
}

// A spot is a plane with one of its nodes or links, by their numbers in the shape.
// `onPick(nodes, marks)`, if given, makes links and switches into buttons. It should repair those marks, or else fail it.
class FabricView {
  constructor(root, shape, onPick = null) {
    Object.assign(this, { root, shape, onPick, planes: [], longest: {}, zoom: 1, hovered: null, found: null });
    for (const [name, role] of shape.nodes) this.longest[role] = Math.max(this.longest[role] ?? 0, name.length);
    this.fitsSideBySide = shape.links.length <= SIDE_BY_SIDE_LINKS;
    root.classList.add("fab");
    this.finder = new Finder(this, add(root, "div", { class: "fab-tools" }));
    this.tip = add(root, "div", { class: "fab-tip", hidden: "" });
    this.tabRow = add(root, "div", { class: "fab-tabs" });
    this.grid = add(root, "div", { class: "fab-grid" });
    this.tabs = Array.from({ length: shape.planes }, (_, index) => {
      const tab = add(this.tabRow, "button", { type: "button" });
      tab.onclick = () => this.choose(index + 1);
      return tab;
    });
    if (this.fitsSideBySide) add(this.tabRow, "button", { type: "button" }, "All planes").onclick = () => this.choose(0);
    this.addLegend(add(root, "div", { class: "fab-legend" }));
    this.sizes = new ResizeObserver(() => this.planes.forEach((plane) => plane.build()));
    this.show({});
    this.choose(this.fitsSideBySide && (root.clientWidth >= NARROW || (shape.planes <= 4 && shape.tiered)) ? 0 : 1);
  }

  addLegend(legend) {
    const entry = (look, sign, text) => {
      const item = add(legend, "span");
      add(item, "span", { class: look }, sign);
      item.append(` ${text}`);
    };
    entry("fab-key idle", "", "idle");
    entry("fab-key full", "", "full load");
    entry("fab-key queue", "", "long queue");
    for (const [kind, [sign, word]] of Object.entries(FAULTS)) {
      if (kind !== "flap" || this.onPick) entry(`fab-key fault ${kind}`, sign, word);
    }
    add(legend, "b", {}, "Paths:");
    for (const state of ["good", this.onPick && "skip", "bad", this.onPick ? "spare" : "unused"]) if (state) entry(`fab-path ${state}`, PATHS[state], state);
    if (this.shape.links.length > MAX_DRAWN_LINKS) add(legend, "span", {}, "Only the busiest and the faulty links are drawn.");
  }

  // One plane, or with 0, all of them.
  choose(plane) {
    this.chosen = plane;
    const shown = plane ? [plane] : this.tabs.map((_, index) => index + 1);
    const rows = Math.ceil(shown.length / (this.root.clientWidth < NARROW ? 2 : shown.length > 8 ? 5 : 4));
    const focused = this.planes.find((each) => each.heading === document.activeElement)?.plane;
    this.hovered = null;
    this.sizes.disconnect();
    this.grid.replaceChildren();
    this.grid.style.setProperty("--columns", Math.ceil(shown.length / rows));
    this.grid.style.setProperty("--rows", rows);
    this.tabRow.hidden = !plane || this.shape.planes === 1;
    this.planes = shown.map((number) => new PlaneView(this, this.grid, number));
    this.draw();
    this.planes.find((each) => each.plane === focused)?.heading.focus();
  }

  // It keeps in view what has been found, or else what is at `x` in the window, or in the middle.
  zoomBy(factor, x = null) {
    this.zoom = Math.min(Math.max(this.zoom * factor, 1), MAX_ZOOM);
    for (const plane of this.planes) plane.rezoom(x);
    this.finder.update();
  }

  nameOf(plane, node) {
    const [name, role] = this.shape.nodes[node];
    return role === "host" ? name : `p${plane}${name}`;
  }

  // What a spot is, how it fares, and what picking it would do.
  describe({ plane, node, link }) {
    const isLink = link !== undefined, number = (plane - 1) * this.shape.links.length + link;
    const nodes = (isLink ? this.shape.links[link] : [node]).map((each) => this.nameOf(plane, each));
    const noun = isLink ? "link" : this.shape.nodes[node][1] === "host" ? "host" : "switch", name = `${noun} ${nodes.join("-")}`;
    // A fault on every link is not this one's to repair.
    const own = (isLink ? this.linkMarks.get(number) : this.switchMarks.get(nodes[0])) ?? [];
    const kind = gravest(isLink ? this.marksOn(number) : own), level = this.levels[number];
    const facts = [kind && FAULTS[kind][1], isLink && `${Math.round((100 * (level & 31)) / LOAD_STEPS)}% load`, level & 96 && "long queue"];
    const deed = own.length ? `Repair ${own.map((mark) => mark.text).join("; ")}` : `Fail ${name}`;
    return { nodes, own, name, facts: facts.filter(Boolean).join(", "), deed: this.onPick && noun !== "host" ? deed : null };
  }

  pick(spot) {
    const { nodes, own, deed } = this.describe(spot);
    if (deed) this.onPick(nodes, own);
  }

  hover(spot, pointer) {
    this.hovered = spot;
    this.drawAim();
    if (!spot) return;
    const box = this.root.getBoundingClientRect();
    this.tip.style.left = `${Math.max(Math.min(pointer.clientX - box.left + 12, box.width - this.tip.offsetWidth), 0)}px`;
    this.tip.style.top = `${pointer.clientY - box.top + 20}px`;
  }

  find(spot) {
    this.found = spot;
    if (spot && this.chosen && this.chosen !== spot.plane) this.choose(spot.plane);
    this.drawAim();
    for (const plane of this.planes) plane.revealFound();
  }

  drawAim() {
    this.tip.hidden = !this.hovered;
    if (this.hovered) {
      const { name, facts, deed } = this.describe(this.hovered);
      setText(this.tip, [deed ? `Click: ${deed}` : name, facts && `(${facts})`].filter(Boolean).join(" "));
    }
    this.finder.update();
    for (const plane of this.planes) plane.updateAim();
  }

  // `levels` and `marks` are fabric_data.py's. `flow` has a source, a target, and by EV, routes and states.
  show({ levels, marks = [], flow = null }) {
    const count = this.shape.planes * this.shape.links.length;
    this.levels = levels ? Uint8Array.from(atob(levels), (letter) => letter.charCodeAt(0)) : new Uint8Array(count);
    Object.assign(this, { flow, linkMarks: new Map(), switchMarks: new Map() });
    this.wideMarks = marks.filter((mark) => typeof mark.links === "string");
    for (const mark of marks) {
      const note = (map, key) => map.set(key, [...(map.get(key) ?? []), mark]);
      if (typeof mark.links !== "string") for (const link of mark.links) note(this.linkMarks, link);
      for (const name of mark.switches) note(this.switchMarks, name);
    }
    this.draw();
  }

  marksOn(link) {
    const fromHost = this.shape.nodes[this.shape.links[link % this.shape.links.length][0]][1] === "host";
    return [...(this.linkMarks.get(link) ?? []), ...this.wideMarks.filter((mark) => mark.links === "all" || !fromHost)];
  }

  pathsOf(plane) {
    const states = this.flow?.states ?? [];
    return (this.flow?.routes ?? []).flatMap(([own, route], ev) => (own === plane && states[ev] ? [{ ev, route, state: states[ev] }] : []));
  }

  caption(plane) {
    const count = this.shape.links.length, inPlane = new RegExp(`^p${plane}\\D`);
    const faults = [...this.linkMarks.keys()].filter((link) => Math.floor(link / count) === plane - 1).length
      + [...this.switchMarks.keys()].filter((name) => inPlane.test(name)).length;
    return `Plane ${plane}${faults ? ` ⚠ ${faults}` : ""}`;
  }

  draw() {
    const count = this.shape.links.length;
    this.tabs.forEach((tab, index) => {
      const steps = this.levels.subarray(index * count, (index + 1) * count).reduce((sum, level) => sum + (level & 31), 0);
      setText(tab, `${this.caption(index + 1)} · ${Math.round((100 * steps) / LOAD_STEPS / count)}%`);
      set(tab, { "aria-pressed": this.chosen === index + 1, title: "Faults, and the mean load of its links" });
    });
    for (const plane of this.planes) plane.update();
    this.drawAim();
  }
}
