// The drawing of one plane. It follows fabric.js.
const MAX_BADGES = 16;
const REACH = 12; // pixels from a link, within which the pointer is on it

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
    return this.view.nameOf(this.plane, node);
  }

  build() {
    const { shape, view: { zoom } } = this;
    this.canvas.classList.toggle("zoomed", zoom > 1);
    const width = this.canvas.clientWidth * zoom, height = this.canvas.clientHeight * (shape.tiered ? 1 : zoom);
    if (!width || !height || this.size === `${width} ${height}`) return;
    const focused = this.canvas.contains(document.activeElement) && document.activeElement.dataset.name;
    this.size = `${width} ${height}`;
    this.canvas.replaceChildren();
    const svg = add(this.canvas, "svg", { width, height, role: "group", "aria-label": `Plane ${this.plane}` });
    [this.linkLayer, this.nodeLayer, this.badgeLayer, this.aimLayer] = [0, 1, 2, 3].map(() => add(svg, "g"));
    this.listen(svg);
    this.places = (shape.tiered ? layOutTiers : layOutRings)(shape, width, height);
    this.thickest = Math.max(1, Math.min(Math.min(width, height) / 22, Math.sqrt(width * height) / shape.links.length));
    this.badgeSize = Math.max(10, Math.min(this.view.fitsSideBySide ? 20 : 12, Math.min(width, height) / 17));
    this.links = [];
    this.nodes = shape.nodes.map((_, node) => this.buildNode(node));
    this.update();
    for (const part of this.links) if (part?.marks.length && !this.view.fitsSideBySide) this.linkLayer.append(part.element);
    this.updateAim();
    this.revealFound();
    if (!this.view.onPick) return;
    const parts = () => [...svg.querySelectorAll("[data-name]")];
    svg.onkeydown = (event) => this.onKey(event, parts());
    const first = parts().find((part) => part.dataset.name === focused) ?? parts()[0];
    first.tabIndex = 0;
    if (focused) first.focus();
  }

  rezoom(clientX) {
    const { canvas } = this, x = clientX === null ? canvas.clientWidth / 2 : clientX - canvas.getBoundingClientRect().left;
    const across = (canvas.scrollLeft + x) / canvas.scrollWidth, down = (canvas.scrollTop + canvas.clientHeight / 2) / canvas.scrollHeight;
    const wasWhole = !canvas.classList.contains("zoomed");
    this.build();
    canvas.scrollTo(across * canvas.scrollWidth - x, down * canvas.scrollHeight - canvas.clientHeight / 2);
    if (clientX !== null) return;
    if (wasWhole && !this.shape.tiered) this.centre(byRole(this.shape, "leaf")[0]); // a ring's middle is empty
    this.revealFound();
  }

  // A click acts only on what the pointer has already named. A finger names nothing, so its tap finds.
  listen(svg) {
    const { view } = this, under = (event) => {
      const box = svg.getBoundingClientRect();
      return this.nearest(event.clientX - box.left, event.clientY - box.top);
    };
    svg.onpointermove = (event) => view.hover(event.pointerType === "touch" ? null : under(event), event);
    svg.onpointerleave = () => view.hover(null);
    svg.onclick = (event) => {
      const spot = view.hovered ?? under(event);
      if (!spot || event.detail > 1) return;
      if (view.hovered && view.describe(spot).deed) view.pick(spot);
      else view.finder.show(spot);
    };
    svg.onwheel = (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      view.zoomBy(event.deltaY < 0 ? 1.25 : 0.8, event.clientX);
    };
  }

  nearest(x, y) {
    const node = this.places.findIndex((box) => Math.abs(box.x - x) <= box.w / 2 && Math.abs(box.y - y) <= box.h / 2);
    if (node >= 0) return { plane: this.plane, node };
    let spot = null, least = REACH;
    this.links.forEach((_, link) => {
      const [a, b] = this.endsOf(link), dx = b.x - a.x, dy = b.y - a.y;
      const along = Math.min(Math.max(((x - a.x) * dx + (y - a.y) * dy) / (dx * dx + dy * dy), 0), 1);
      const distance = Math.hypot(a.x + along * dx - x, a.y + along * dy - y);
      if (distance < least) [spot, least] = [{ plane: this.plane, link }, distance];
    });
    return spot;
  }

  // In tiers, a link meets a switch near its edge, so that it passes behind no other.
  endsOf(link) {
    const inset = this.shape.tiered ? 0.3 : 0;
    return this.shape.links[link].map((node) => this.places[node]).map(({ x, y, h }, end) => ({ x, y: y + (end ? inset : -inset) * h }));
  }

  updateAim() {
    if (!this.links) return;
    this.aimLayer.replaceChildren();
    for (const spot of [this.view.found, this.view.hovered].filter((each) => each?.plane === this.plane)) {
      const aim = add(this.aimLayer, "g", { class: "fab-aim" });
      if (spot.link !== undefined) {
        const [a, b] = this.endsOf(spot.link);
        for (const look of ["edge", "core"]) add(aim, "line", { class: look, x1: a.x, y1: a.y, x2: b.x, y2: b.y });
      }
      for (const node of this.shape.links[spot.link] ?? [spot.node]) {
        const { x, y, w, h } = this.places[node];
        add(aim, "rect", { x: x - w / 2 - 2, y: y - h / 2 - 2, width: w + 4, height: h + 4, rx: 4 });
      }
    }
  }

  revealFound() {
    const { found } = this.view;
    if (this.links && found?.plane === this.plane) this.centre(found.node ?? this.shape.links[found.link][0]);
  }

  centre(node) {
    const { canvas } = this, { x, y } = this.places[node];
    canvas.scrollTo(x - canvas.clientWidth / 2, y - canvas.clientHeight / 2);
  }

  // A plane is one stop for Tab, and the arrow keys move within it.
  onKey(event, parts) {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (step) {
      const next = parts.at((parts.indexOf(event.target) + step) % parts.length);
      for (const part of parts) part.tabIndex = part === next ? 0 : -1;
      next.focus();
    } else if (event.key === "Enter" || event.key === " ") {
      this.view.pick(event.target.spot);
    } else return;
    event.preventDefault();
  }

  buildPart(layer, nodes, where) {
    const spot = { plane: this.plane, ...where }, element = add(layer, "g", { "data-name": nodes.join("-") });
    if (this.view.onPick) {
      Object.assign(set(element, { role: "button", tabindex: -1 }), { spot });
      element.addEventListener("focus", () => set(element, { "aria-label": this.view.describe(spot).deed }));
    }
    return { nodes, marks: [], element };
  }

  buildNode(node) {
    const { x, y, w, h } = this.places[node], [name, role] = this.shape.nodes[node], isHost = role === "host";
    const part = isHost ? { element: add(this.nodeLayer, "g") } : this.buildPart(this.nodeLayer, [this.name(node)], { node });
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
    const [a, b] = this.endsOf(index);
    const part = this.buildPart(this.linkLayer, this.shape.links[index].map((node) => this.name(node)), { link: index });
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
    this.pathRow.classList.toggle("many", paths.length > (alone ? Math.min(32, this.canvas.clientWidth / 26) : 8));
  }

  trace(nodes) {
    this.links?.forEach(({ element, nodes: [a, b] }) => {
      const on = nodes.includes(a) && nodes.includes(b) && Math.abs(nodes.indexOf(a) - nodes.indexOf(b)) === 1;
      element.toggleAttribute("data-traced", on);
    });
  }
}
