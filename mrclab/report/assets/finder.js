// Finding a node or a link by name, and zooming. It follows fabric.js.
class Finder {
  constructor(view, row) {
    this.view = view;
    this.numbers = new Map(view.shape.nodes.map(([name], node) => [name.toLowerCase(), node]));
    this.problem = "";
    const [a, b] = view.shape.links.at(-1).map((node) => view.nameOf(1, node));
    this.box = add(row, "input", { class: "fab-find", type: "search", placeholder: `Find: ${a} ${b}`, "aria-label": "Find a node, or a link by its two ends", autocapitalize: "off" });
    this.peers = add(row, "select", { class: "fab-peers", "aria-label": "The link's other end", hidden: "" });
    this.deed = add(row, "button", { class: "fab-deed", type: "button", hidden: "" });
    this.status = add(row, "output", { class: "fab-status" });
    const zooms = add(row, "span");
    this.out = add(zooms, "button", { type: "button", "aria-label": "Zoom out" }, "−");
    zooms.append(" ");
    this.in = add(zooms, "button", { type: "button", "aria-label": "Zoom in" }, "+");

    this.box.oninput = () => this.search();
    this.box.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault(); // or the same key would press the button
      this.deed.focus();
    };
    this.peers.onchange = () => {
      this.box.value = `${this.first} ${this.peers.value}`.trim();
      this.search();
    };
    this.deed.onclick = (event) => event.detail > 1 || view.pick(view.found);
    this.out.onclick = () => view.zoomBy(0.5);
    this.in.onclick = () => view.zoomBy(2);
  }

  show(spot) {
    this.box.value = this.view.describe(spot).nodes.join(" ");
    this.search();
  }

  // A host is in every plane, and so is a switch whose plane is left out.
  nodeNamed(word) {
    const [, plane, rest] = word.match(/^p(\d+)(\D.*)$/) ?? [], { planes, nodes } = this.view.shape;
    const node = this.numbers.get(rest);
    if (node !== undefined && nodes[node][1] !== "host" && plane >= 1 && plane <= planes) return { plane: Number(plane), node };
    return this.numbers.has(word) ? { node: this.numbers.get(word) } : null;
  }

  search() {
    const words = this.box.value.toLowerCase().split(/[\s,<>→–-]+/).filter(Boolean), ends = words.map((word) => this.nodeNamed(word));
    const { view } = this, planes = new Set(ends.map((end) => end?.plane).filter(Boolean));
    const plane = [...planes][0] ?? (view.chosen || 1), [a, b] = ends.map((end) => end?.node);
    const link = view.shape.links.findIndex(([x, y]) => (x === a && y === b) || (x === b && y === a));
    this.problem = "";
    if (ends.includes(null)) this.problem = `There is no node ${words[ends.indexOf(null)]}.`;
    else if (ends.length > 2) this.problem = "Give one node, or a link's two ends.";
    else if (ends.length === 2 && (link < 0 || planes.size > 1)) this.problem = `No link joins ${words.join(" and ")}.`;
    this.listPeers(plane, a, this.problem ? undefined : b);
    view.find(this.problem || !words.length ? null : b === undefined ? { plane, node: a } : { plane, link });
  }

  listPeers(plane, node, chosen) {
    const { view, peers } = this;
    peers.hidden = node === undefined;
    if (peers.hidden) return;
    this.first = view.nameOf(plane, node);
    const planes = view.shape.nodes[node][1] === "host" ? view.tabs.map((_, index) => index + 1) : [plane];
    const others = view.shape.links.filter((ends) => ends.includes(node)).map(([x, y]) => (x === node ? y : x));
    peers.replaceChildren();
    add(peers, "option", { value: "" }, "its link to…");
    for (const name of planes.flatMap((each) => others.map((other) => view.nameOf(each, other)))) add(peers, "option", { value: name }, `to ${name}`);
    peers.value = chosen === undefined ? "" : view.nameOf(plane, chosen);
  }

  update() {
    const { found, zoom } = this.view, { name, facts, deed } = found ? this.view.describe(found) : {};
    this.deed.hidden = !deed;
    setText(this.deed, deed ?? "");
    setText(this.status, this.problem || [!deed && name, facts].filter(Boolean).join(": "));
    [this.out.disabled, this.in.disabled] = [zoom <= 1, zoom >= MAX_ZOOM];
  }
}
