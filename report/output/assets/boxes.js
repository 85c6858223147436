// The trees that flame graphs and lists of callers show. A box has a label, a weight on each side of
// a diff, and children, which are worked out when they are first needed and come widest first.
/* global NEW, BASE */
/* exported treeOfAll, treeOfLeaves, treeOfFunction */
'use strict';

class Box {
  constructor(label, weights, expand) {
    this.label = label;
    this.weights = weights;
    this.expand = expand;
    this.parent = null;
  }

  get children() {
    if (this.expand) {
      const widest = (box) => Math.max(...box.weights);
      this.known = this.expand().filter(widest).sort((a, b) => b.weights[NEW] - a.weights[NEW] ||
        widest(b) - widest(a) || a.label - b.label);
      for (const child of this.known) child.parent = this;
      this.expand = null;
    }
    return this.known;
  }

  get path() {
    const path = [];
    for (let box = this; box.parent; box = box.parent) path.push(box.label);
    return path.reverse();
  }

  // As far as the path of labels leads.
  follow(path) {
    let box = this;
    for (const label of path) {
      const child = box.children.find((it) => it.label === label);
      if (!child) break;
      box = child;
    }
    return box;
  }
}

function firstFailing(low, high, passes) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

// From the commands down. Cells are sorted by command and node, so each box is a range of them.
function treeOfAll(profile, sides) {
  const { cells, nodes, threads } = profile;
  const box = (label, first, end, expand) => (
    new Box(label, sides.map(({ before }) => before[end] - before[first]), expand));

  function beneath(node, from, to) {
    const children = [];
    let first = firstFailing(from, to, (cell) => cells.node[cell] <= node);
    for (let next = node + 1; first < to;) {
      while (nodes.end[next] <= cells.node[first]) next = nodes.end[next];
      const child = next;
      const start = first;
      const end = firstFailing(start, to, (cell) => cells.node[cell] < nodes.end[child]);
      children.push(box(nodes.label[child], start, end, () => beneath(child, start, end)));
      first = end;
    }
    return children;
  }

  return box(0, 0, cells.count, () => {
    const children = [];
    for (let first = 0; first < cells.count;) {
      const start = first;
      const { command } = threads[cells.thread[start]];
      const end = firstFailing(start, cells.count, (cell) => threads[cells.thread[cell]].command === command);
      children.push(box(command, start, end, () => beneath(0, start, end)));
      first = end;
    }
    return children;
  });
}

// Nodes from all over the call tree, each with a weight for each side, as one box for each label.
class Gathering {
  constructor(profile, sides) {
    this.profile = profile;
    this.sides = sides;
    this.groups = new Map();
  }

  // A node's neighbours often lead to the same one.
  add(node, weight, baseWeight) {
    if (!node || !(weight || baseWeight)) return;
    const label = this.profile.nodes.label[node];
    let group = this.groups.get(label);
    if (!group) this.groups.set(label, group = []);
    if (group[group.length - 3] === node) {
      group[group.length - 2] += weight;
      group[group.length - 1] += baseWeight;
    } else {
      group.push(node, weight, baseWeight);
    }
  }

  addWhole(node, kind) {
    this.add(node, this.sides[NEW][kind][node], this.sides[BASE] ? this.sides[BASE][kind][node] : 0);
  }

  boxes(goesUp) {
    return Array.from(this.groups, ([label, group]) => {
      const weights = [0, 0];
      for (let i = 0; i < group.length; i += 3) {
        weights[NEW] += group[i + 1];
        weights[BASE] += group[i + 2];
      }
      return new Box(label, weights, () => this.step(group, goesUp));
    });
  }

  step(group, goesUp) {
    const { parent, end } = this.profile.nodes;
    const next = new Gathering(this.profile, this.sides);
    for (let i = 0; i < group.length; i += 3) {
      const node = group[i];
      if (goesUp) next.add(parent[node], group[i + 1], group[i + 2]);
      else for (let child = node + 1; child < end[node]; child = end[child]) next.addWhole(child, 'total');
    }
    return next.boxes(goesUp);
  }
}

// From where samples fell, up to their callers.
function treeOfLeaves(profile, sides) {
  return new Box(0, sides.map(({ whole }) => whole), () => {
    const leaves = new Gathering(profile, sides);
    for (let node = 1; node < profile.nodes.count; node++) leaves.addWhole(node, 'self');
    return leaves.boxes(true);
  });
}

// The callers or callees of a function's outermost frame in each stack.
function treeOfFunction(profile, sides, label, goesUp) {
  const { nodes } = profile;
  const frames = new Gathering(profile, sides);
  for (let node = 1; node < nodes.count; node = nodes.label[node] === label ? nodes.end[node] : node + 1) {
    if (nodes.label[node] === label) frames.addWhole(node, 'total');
  }
  return frames.boxes(goesUp)[0] || new Box(label, [0, 0], () => []);
}
