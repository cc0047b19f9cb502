// The drawing of a fabric, for the replay and the live page. fabric_data.py makes its data.
// Every state has a shape or a word as well as a colour, and names only ever become text nodes.
"use strict";

const LOAD_STEPS = 20;
const SIDE_BY_SIDE_LINKS = 100; // in a plane; with more, planes are shown one at a time
const MAX_DRAWN_LINKS = 4000; // of a plane; with more, only the busiest and the faulty are drawn
const MAX_BADGES = 16;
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

// Layout: for each node, its centre and the room that it has.

function byRole(shape, role) {
  return shape.nodes.flatMap((node, index) => (node[1] === role ? [index] : []));
}

function layOutTiers(shape, width, height) {
  const rows = ["core", "spine", "leaf", "host"].map((role) => byRole(shape, role)).filter((row) => row.length);
  const tall = Math.min(height / (rows.length * 2.4), 72), places = [];
  const step = (height - tall - 6) / (rows.length - 1.3); // hosts sit nearer: their links never cross
  rows.forEach((row, level) => row.forEach((node, column) => {
    const room = width / row.length, w = Math.min(room * 0.86, tall * 1.9);
    const y = level === rows.length - 1 ? height - tall / 2 - 3 : tall / 2 + 3 + level * step;
    places[node] = { x: room * (column + 0.5), y, w, h: Math.min(tall, Math.max(w * 1.15, 12)) };
  }));
  return places;
}

function layOutRings(shape, width, height) {
  let ring = byRole(shape, "leaf"), inner = byRole(shape, "spine");
  if (inner.length > ring.length / 2) [ring, inner] = [[...ring, ...inner].sort((a, b) => a - b), []];
  const places = [], hostsOf = new Map(ring.map((node) => [node, []])), side = Math.min(width, height);
  for (const [a, b] of shape.links) if (shape.nodes[a][1] === "host") hostsOf.get(b).push(a);
  const most = Math.max(...[...hostsOf.values()].map((hosts) => hosts.length));
  const gap = shape.group > 1 ? 0.4 : 0; // between a mesh's groups
  const slots = ring.length + (gap && (gap * ring.length) / shape.group), turn = (2 * Math.PI) / slots;
  const small = Math.min(side / 10, (side * 0.42 * Math.min(turn, 1.6) * 0.85) / most);
  const large = Math.min(side / 8, side * 0.2 * turn);
  const put = (node, angle, radius, h, w) => {
    const x = width / 2 + radius * (width / 2 - small / 2 - 2) * Math.sin(angle);
    places[node] = { x, y: height / 2 - radius * (height / 2 - small / 2 - 2) * Math.cos(angle), w, h };
  };
  const wide = (node) => large * Math.min(2.4, Math.max(1.3, shape.nodes[node][0].length * 0.45));
  ring.forEach((node, slot) => {
    const angle = turn * (slot + (gap && gap * Math.floor(slot / shape.group) - (shape.group - 1) / 2));
    put(node, angle, 0.6, large, wide(node));
    hostsOf.get(node).forEach((host, n, all) => {
      put(host, angle + ((n - (all.length - 1) / 2) * Math.min(turn, 1.6) * 0.92) / most, 1, small, small);
    });
  });
  inner.forEach((node, n) => {
    put(node, (2 * Math.PI * (n + 0.5)) / inner.length, inner.length > 1 ? 0.26 : 0, large, wide(node));
  });
  return places;
}

class PlaneView {
  constructor(view, parent, plane) {
    Object.assign(this, { view, plane, shape: view.shape });
    this.element = add(parent, "div", { class: "fab-plane", "data-plane": plane });
    const title = view.chosen ? "Show every plane" : "Show this plane alone";
    this.heading = add(this.element, "button", { class: "fab-heading", type: "button", title });
    this.heading.disabled = !view.fitsSideBySide || view.shape.planes === 1;
    this.heading.onclick = () => view.choose(view.chosen ? 0 : plane);
    this.canvas = add(this.element, "div", { class: "fab-canvas" });
    this.pathRow = add(this.element, "div", { class: "fab-paths" });
    view.sizes.observe(this.canvas);
  }

  name(node) {
    const [name, role] = this.shape.nodes[node];
    return role === "host" ? name : `p${this.plane}${name}`;
  }

  build() {
    const { clientWidth: width, clientHeight: height } = this.canvas, { shape } = this;
    if (!width || !height || this.size === `${width} ${height}`) return;
    const focused = this.canvas.contains(document.activeElement) && document.activeElement.dataset.name;
    this.size = `${width} ${height}`;
    this.canvas.replaceChildren();
    const svg = add(this.canvas, "svg", { viewBox: `0 0 ${this.size}`, role: "group", "aria-label": `Plane ${this.plane}` });
    [this.linkLayer, this.nodeLayer, this.badgeLayer] = [0, 1, 2].map(() => add(svg, "g"));
    this.places = (shape.tiered ? layOutTiers : layOutRings)(shape, width, height);
    this.thickest = Math.max(1, Math.min(Math.min(width, height) / 22, Math.sqrt(width * height) / shape.links.length));
    this.badgeSize = Math.max(10, Math.min(this.view.fitsSideBySide ? 20 : 12, Math.min(width, height) / 17));
    this.links = [];
    this.nodes = shape.nodes.map((_, node) => this.buildNode(node));
    this.update();
    for (const part of this.links) if (part?.marks.length && !this.view.fitsSideBySide) this.linkLayer.append(part.element);
    if (!this.view.onPick) return;
    const parts = () => [...svg.querySelectorAll("[data-name]")];
    svg.onkeydown = (event) => this.onKey(event, parts());
    const first = parts().find((part) => part.dataset.name === focused) ?? parts()[0];
    first.tabIndex = 0;
    if (focused) first.focus();
  }

  // A plane is one stop for Tab, and the arrow keys move within it.
  onKey(event, parts) {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (step) {
      const next = parts.at((parts.indexOf(event.target) + step) % parts.length);
      for (const part of parts) part.tabIndex = part === next ? 0 : -1;
      next.focus();
    } else if (event.key === "Enter" || event.key === " ") {
      event.target.onclick();
    } else return;
    event.preventDefault();
  }

  buildPart(layer, nodes) {
    const part = { nodes, marks: [], element: add(layer, "g", { "data-name": nodes.join("-") }) };
    part.tip = add(part.element, "title");
    if (this.view.onPick) {
      set(part.element, { role: "button", tabindex: -1 }).onclick = () => this.view.onPick(nodes, part.marks);
    }
    return part;
  }

  buildNode(node) {
    const { x, y, w, h } = this.places[node], [name, role] = this.shape.nodes[node], isHost = role === "host";
    const part = isHost ? { element: add(this.nodeLayer, "g") } : this.buildPart(this.nodeLayer, [this.name(node)]);
    if (isHost) add(part.element, "title", {}, name);
    add(part.element, "rect", { x: x - w / 2, y: y - h / 2, width: w, height: h, rx: isHost ? Math.min(w, h) / 2 : h / 8 });
    // Every label of a row is cut alike: to its number, if the longest would be too small whole.
    const fit = (letters) => Math.min(h * 0.64, (w / letters) * (isHost && letters < 3 ? 1.12 : 1.3));
    const longest = this.shape.tiered || isHost ? this.view.longest[role] : name.length;
    const short = fit(longest) < 13 && /^[hlsc]\d+$/.test(name), size = fit(longest - short);
    if (size >= 7) add(part.element, "text", { x, y, "font-size": size }, name.slice(+short));
    if (w < 10) part.element.dataset.tiny = "";
    return part;
  }

  buildLink(index) {
    // In tiers, a link meets a switch near its edge, so that it passes behind no other.
    const ends = this.shape.links[index], inset = this.shape.tiered ? 0.3 : 0;
    const [a, b] = ends.map((node) => this.places[node]).map(({ x, y, h }, end) => ({ x, y: y + (end ? inset : -inset) * h }));
    const part = this.buildPart(this.linkLayer, ends.map((node) => this.name(node)));
    const reach = Math.max(this.thickest * 0.9, 3) / Math.hypot(b.x - a.x, b.y - a.y);
    const dx = (b.y - a.y) * reach, dy = (a.x - b.x) * reach;
    add(part.element, "polygon", { points: [a.x + dx, a.y + dy, b.x + dx, b.y + dy, b.x - dx, b.y - dy, a.x - dx, a.y - dy] });
    part.line = add(part.element, "line", { x1: a.x, y1: a.y, x2: b.x, y2: b.y });
    part.at = (share) => [a.x + (b.x - a.x) * share, a.y + (b.y - a.y) * share];
    return part;
  }

  badge(kind, x, y, r = this.badgeSize) {
    const badge = add(this.badgeLayer, "g", { class: `fab-badge ${kind}` });
    add(badge, "circle", { cx: x, cy: y, r });
    add(badge, "text", { x, y, "font-size": r * 1.4 }, FAULTS[kind][0]);
  }

  update() {
    setText(this.heading, this.view.caption(this.plane));
    this.updatePaths();
    if (!this.links) return;
    this.badgeLayer.replaceChildren();
    this.updateLinks();
    const { flow } = this.view;
    this.nodes.forEach((part, node) => {
      const name = this.name(node), role = this.shape.nodes[node][1], { x, y, w, h } = this.places[node];
      part.marks = this.view.switchMarks.get(name) ?? [];
      const kind = gravest(part.marks), isEnd = name === flow?.source || name === flow?.target;
      set(part.element, { class: `fab-node ${role} ${kind ?? ""} ${isEnd ? "end" : ""}` });
      if (part.tip) setText(part.tip, `Switch ${name}${kind ? `: ${FAULTS[kind][1]}` : ""}`);
      if (kind) this.badge(kind, x + w / 2, y + h / 2, this.badgeSize * 0.85);
    });
  }

  updateLinks() {
    const count = this.shape.links.length, first = (this.plane - 1) * count;
    const levels = this.view.levels.subarray(first, first + count), badges = [];
    const least = count > MAX_DRAWN_LINKS ? levels.map((level) => level & 31).sort().at(-MAX_DRAWN_LINKS) : 0;
    let room = MAX_DRAWN_LINKS - levels.filter((level) => (level & 31) > least).length;
    levels.forEach((level, index) => {
      const marks = this.view.marksOn(first + index), kind = gravest(marks), load = level & 31;
      if (load <= least && !(load === least && room-- > 0) && !this.view.linkMarks.has(first + index)) {
        this.links[index]?.element.remove();
        delete this.links[index];
        return;
      }
      const part = (this.links[index] ??= this.buildLink(index)), share = load / LOAD_STEPS;
      const fromHost = this.shape.nodes[this.shape.links[index][0]][1] === "host";
      part.marks = marks;
      if (kind) badges.push([kind, ...part.at(fromHost || !this.shape.tiered ? 0.5 : 0.36)]);
      for (const [bit, along] of [[32, 0.27], [64, fromHost ? 0.55 : 0.73]]) {
        if (!(level & bit)) continue;
        const [x, y] = part.at(along), r = Math.min(this.badgeSize * 0.75, this.thickest * 1.2 + 2);
        add(this.badgeLayer, "path", { class: "fab-queue", d: `M${x} ${y - r}l${r} ${r}l${-r} ${r}l${-r} ${-r}z` });
      }
      if (kind && !this.view.fitsSideBySide && part.element.nextSibling && !part.look?.endsWith(kind)) {
        const hadFocus = document.activeElement === part.element;
        this.linkLayer.append(part.element); // on top of the crowd
        if (hadFocus) part.element.focus();
      }
      if (part.look === (part.look = `${level} ${kind}`)) return;
      const width = Math.min(1.5, this.thickest / 4) + share * this.thickest;
      set(part.element, { class: `fab-link ${load ? "busy" : ""} ${kind ?? ""}` });
      set(part.line, { "stroke-width": kind === "down" ? Math.max(3, this.thickest / 2.5) : Math.max(width, kind ? 2 : 0) });
      const facts = [kind && FAULTS[kind][1], `${Math.round(100 * share)}% load`, level & 96 && "long queue"];
      setText(part.tip, `Link ${part.nodes.join("-")}: ${facts.filter(Boolean).join(", ")}`);
    });
    if (badges.length <= MAX_BADGES) for (const badge of badges) this.badge(...badge);
  }

  updatePaths() {
    const { flow } = this.view, paths = this.view.pathsOf(this.plane);
    const look = JSON.stringify([flow?.source, flow?.target, paths]);
    if (this.pathLook === (this.pathLook = look)) return;
    this.pathRow.replaceChildren();
    this.trace([]);
    const alone = this.view.planes.length === 1;
    const worded = paths.length <= (alone ? 6 : 2), named = paths.length <= (alone ? 16 : 4);
    for (const { ev, route, state } of paths) {
      const via = route.slice(1, -1).join(" ") || "direct";
      const text = [PATHS[state], named && via.length <= (worded ? (alone ? 9 : 6) : 3) && via, worded && state].filter(Boolean).join(" ");
      const title = `EV ${ev}, through ${route.join(" ")}: ${state}`;
      const chip = add(this.pathRow, "span", { class: `fab-path ${state}`, "data-ev": ev, title }, text);
      chip.onmouseenter = () => this.trace([flow.source, ...route.map((name) => `p${this.plane}${name}`), flow.target]);
      chip.onmouseleave = () => this.trace([]);
    }
    this.pathRow.classList.toggle("many", paths.length > (alone ? 32 : 8));
  }

  trace(nodes) {
    this.links?.forEach(({ element, nodes: [a, b] }) => {
      const on = nodes.includes(a) && nodes.includes(b) && Math.abs(nodes.indexOf(a) - nodes.indexOf(b)) === 1;
      element.toggleAttribute("data-traced", on);
    });
  }
}

function gravest(marks) {
  return marks.length ? Object.keys(FAULTS).find((kind) => marks.some((mark) => mark.kind === kind)) : undefined;
}

// `onPick(nodes, marks)`, if given, makes links and switches into buttons.
class FabricView {
  constructor(root, shape, onPick = null) {
    Object.assign(this, { shape, onPick, planes: [], longest: {} });
    for (const [name, role] of shape.nodes) this.longest[role] = Math.max(this.longest[role] ?? 0, name.length);
    this.fitsSideBySide = shape.links.length <= SIDE_BY_SIDE_LINKS;
    root.classList.add("fab");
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
    this.choose(this.fitsSideBySide ? 0 : 1);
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
    const shown = plane ? [plane] : this.tabs.map((_, index) => index + 1), rows = Math.ceil(shown.length / (shown.length > 8 ? 5 : 4));
    this.sizes.disconnect();
    this.grid.replaceChildren();
    this.grid.style.setProperty("--columns", Math.ceil(shown.length / rows));
    this.grid.style.setProperty("--rows", rows);
    this.tabRow.hidden = !plane || this.shape.planes === 1;
    this.planes = shown.map((number) => new PlaneView(this, this.grid, number));
    this.draw();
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
  }
}
