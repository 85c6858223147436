// The flame graph. Its canvas is as large as what can be seen of it, and rows are laid out on need.
/* global KIND, NEW, BASE, treeOfAll, treeOfLeaves, treeOfFunction, goTo, el, link, choices, cssValue,
   sharpContext, percentOf, showPercent, showWeight, functionLink */
/* exported flameView */
'use strict';

const ROW_HEIGHT = 20;
const MIN_LABEL_WIDTH = 26;
const MIN_SIGMAS = 3; // of sampling noise, for a change to get a colour
// Hue and saturation, by kind.
const SHADES = [[215, 10], [215, 14], [0, 0], [178, 48], [34, 88], [208, 68], [262, 58], [128, 42]];
const DARK_MODE = window.matchMedia('(prefers-color-scheme: dark)');

// A function keeps its colour from graph to graph.
function colourOfLabel({ name, kind, isFunction, isInlined }) {
  let hash = 0;
  for (let i = 0; isFunction && i < Math.min(name.length, 64); i++) hash = (hash * 31 + name.charCodeAt(i)) >>> 0;
  const [hue, saturation] = SHADES[kind];
  const lift = (hash >>> 5) % 7 + (isInlined ? 7 : 0);
  return DARK_MODE.matches ? `hsl(${hue + hash % 17 - 8},${saturation * 0.62}%,${36 - lift}%)`
    : `hsl(${hue + hash % 17 - 8},${saturation}%,${(isFunction ? 72 : 83) + lift}%)`;
}

// How a box has changed, once the factor by which all else did is taken out.
function changeOf({ weights }, { sides, diff }) {
  const [base, now] = [weights[BASE], weights[NEW] / diff.scale];
  const noise = Math.sqrt(base * sides[BASE].meanWeight + now * sides[NEW].meanWeight / diff.scale);
  return { ratio: now / base, isNoise: Math.abs(now - base) <= MIN_SIGMAS * noise };
}

function colourOfChange({ ratio, isNoise }) {
  if (isNoise) return cssValue('--noise');
  const strength = Math.min(2.5 * (1 - Math.min(ratio, 1 / ratio)), 1);
  const hue = ratio > 1 ? 4 : 214;
  return DARK_MODE.matches ? `hsl(${hue},58%,${27 + 17 * strength}%)` : `hsl(${hue},88%,${87 - 19 * strength}%)`;
}

class FlameGraph {
  constructor() {
    this.canvas = el('canvas', {
      tabindex: 0,
      role: 'application',
      'aria-label': 'Flame graph. Arrows move, Enter zooms in, Escape zooms out, F opens the function.',
    });
    this.sheet = el('div', this.canvas);
    this.element = el('div.flame', { tabindex: -1 }, this.sheet);
    this.details = el('div.details', { role: 'status' });
    this.element.addEventListener('scroll', () => this.draw());
    this.canvas.addEventListener('mousemove', (event) => this.point(this.boxAt(event)));
    this.canvas.addEventListener('mouseleave', () => this.point(null));
    this.canvas.addEventListener('click', (event) => this.zoomTo(this.boxAt(event)));
    this.canvas.addEventListener('keydown', (event) => this.onKey(event));
  }

  // Call it once the element is in the page.
  show(context, root) {
    const { state } = context;
    this.context = context;
    this.side = context.profile.event.diff && state.base ? BASE : NEW;
    this.focus = root.follow(state.zoom ? state.zoom.split('.').map(Number) : []);
    this.pointed = null;
    this.colours = new Map();
    this.width = this.element.clientWidth;
    this.height = Math.max(window.innerHeight - this.element.getBoundingClientRect().top - window.scrollY - 44, 280);
    this.element.style.height = `${this.height}px`;
    this.rows = [];
    for (let box = this.focus; box; box = box.parent) this.rows.unshift([{ box, x: 0, width: this.width }]);
    this.focusRow = this.rows.length - 1;
    this.isWhole = false;
    this.reveal(this.focusRow, this.height - 4 * ROW_HEIGHT);
    this.point(null);
  }

  // Boxes narrower than a pixel become one strip without a box, which is marked if the search finds any.
  addRow() {
    const scale = this.width / this.focus.weights[this.side];
    const row = [];
    for (const outer of this.rows[this.rows.length - 1].filter(({ box }) => box)) {
      const rest = { box: null, x: 0, width: 0, isFound: false };
      let { x } = outer;
      for (const box of outer.box.children) {
        const width = box.weights[this.side] * scale;
        if (width >= 1) {
          row.push({ box, x, width });
          x += width;
        } else if (width) {
          rest.width += width;
          rest.isFound = rest.isFound || this.isFound(box);
        }
      }
      if (rest.width >= 0.5) row.push({ ...rest, x });
    }
    if (row.length) this.rows.push(row);
    else this.isWhole = true;
  }

  layOutTo(bottom) {
    while (!this.isWhole && this.rows.length * ROW_HEIGHT < bottom + 2 * ROW_HEIGHT) this.addRow();
    const more = this.isWhole ? 0 : this.height;
    this.sheet.style.height = `${Math.max(this.rows.length * ROW_HEIGHT + more, this.height)}px`;
  }

  // Scrolls until the row can be seen, with so much room beneath it.
  reveal(row, room) {
    const top = row * ROW_HEIGHT;
    const wanted = Math.max(Math.min(this.element.scrollTop, top), top + ROW_HEIGHT + room - this.height, 0);
    this.layOutTo(wanted + this.height);
    this.element.scrollTop = wanted;
  }

  isFound(box) {
    const { labels, onlyExcludes } = this.context.found;
    return labels[box.label] && !onlyExcludes;
  }

  colourOf(box) {
    const { profile } = this.context;
    if (this.isFound(box)) return this.foundColour;
    if (profile.event.diff) {
      const change = changeOf(box, profile.event);
      return change.isNoise ? this.noiseColour : colourOfChange(change);
    }
    if (!this.colours.has(box.label)) this.colours.set(box.label, colourOfLabel(profile.labels[box.label]));
    return this.colours.get(box.label);
  }

  drawName(pen, { box, x, width }, y) {
    const { name } = this.context.profile.labels[box.label];
    const room = width - 8;
    const whole = pen.measureText(name.slice(0, 400)).width;
    const kept = Math.floor(Math.min(name.length, 400) * (room - 10) / whole);
    pen.fillStyle = this.isFound(box) ? '#fff' : this.textColour;
    pen.fillText(whole <= room ? name : `${name.slice(0, Math.max(kept, 1))}\u2026`, x + 4, y + 14, room);
  }

  draw() {
    const top = this.element.scrollTop;
    this.layOutTo(top + this.height);
    const pen = sharpContext(this.canvas, this.width, this.height);
    [this.textColour, this.foundColour, this.noiseColour] = ['--text', '--found', '--noise'].map(cssValue);
    const end = Math.min(Math.ceil((top + this.height) / ROW_HEIGHT), this.rows.length);
    for (let row = Math.floor(top / ROW_HEIGHT); row < end; row++) {
      const y = row * ROW_HEIGHT - top;
      pen.globalAlpha = row < this.focusRow ? 0.55 : 1;
      for (const place of this.rows[row]) {
        const { box, x, width, isFound } = place;
        if (box) pen.fillStyle = this.colourOf(box);
        else pen.fillStyle = isFound ? this.foundColour : this.noiseColour;
        pen.fillRect(x, y, width > 3 ? width - 1 : width, box ? ROW_HEIGHT - 1 : 5);
        if (box && width >= MIN_LABEL_WIDTH) this.drawName(pen, place, y);
        if (!box || box !== this.pointed) continue;
        Object.assign(pen, { strokeStyle: this.textColour, lineWidth: 2 });
        pen.strokeRect(x + 1, y + 1, Math.max(width - 3, 1), ROW_HEIGHT - 3);
      }
    }
  }

  boxAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.element.scrollTop) / ROW_HEIGHT)] || [];
    const place = row.find(({ x, width }) => offsetX >= x && offsetX < x + width);
    return place ? place.box : null;
  }

  describe(box) {
    const { profile, sides } = this.context;
    const label = profile.labels[box.label];
    const share = (side) => showPercent(percentOf(box.weights[side], sides[side].whole));
    let figures = `${share(NEW)}, ${showWeight(profile, box.weights[NEW])}`;
    if (profile.event.diff) {
      const { ratio, isNoise } = changeOf(box, profile.event);
      let verdict = `${ratio.toFixed(2)}x`;
      if (!box.weights[BASE] || !box.weights[NEW]) verdict = box.weights[NEW] ? 'new' : 'gone';
      figures = `${share(BASE)} \u2192 ${share(NEW)}, ${verdict}${isNoise ? ', within noise' : ''}`;
    }
    return [el('b', figures), functionLink(label), el('small', label.module)];
  }

  point(box) {
    if (box && box === this.pointed) return;
    this.pointed = box;
    this.canvas.style.cursor = box ? 'pointer' : '';
    this.details.replaceChildren(...this.describe(box || this.focus));
    this.draw();
  }

  zoomTo(box) {
    if (box) goTo({ zoom: box.path.join('.') });
  }

  move(box, key) {
    const row = box.path.length;
    this.layOutTo((row + 2) * ROW_HEIGHT);
    const boxesOf = (index) => (this.rows[index] || []).map((place) => place.box).filter(Boolean);
    const beside = boxesOf(row);
    const next = {
      ArrowUp: box.parent,
      ArrowDown: boxesOf(row + 1).find((child) => child.parent === box),
      ArrowLeft: beside[beside.indexOf(box) - 1],
      ArrowRight: beside[beside.indexOf(box) + 1],
    }[key] || box;
    this.reveal(next.path.length, ROW_HEIGHT);
    this.point(next);
  }

  onKey(event) {
    const box = this.pointed || this.focus;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key.startsWith('Arrow')) this.move(box, event.key);
    else if (event.key === 'Enter') this.zoomTo(box);
    else if (event.key === 'Escape' && this.focus.parent) this.zoomTo(this.focus.parent);
    else if (event.key === 'f' && this.context.profile.labels[box.label].isFunction) {
      goTo({ view: 'function', func: box.label });
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }
}

const flameGraph = new FlameGraph();

function flameLegend({ event, labels }) {
  const swatch = (colour, text) => el('span', el('i', { style: `background:${colour}` }), text);
  if (event.diff) {
    return [swatch(colourOfChange({ ratio: 2 }), 'grew'), swatch(colourOfChange({ ratio: 0.5 }), 'shrank'),
      swatch(cssValue('--noise'), 'within noise')];
  }
  return [['user', 'user'], ['kernel', 'kernel'], ['module', 'module, BPF'], ['jit', 'JIT, script'], ['wait', 'waiting']]
    .filter(([kind]) => labels.some((label) => label.kind === KIND[kind]))
    .map(([kind, text]) => swatch(colourOfLabel({ name: '', kind: KIND[kind], isFunction: true }), text));
}

function flameView(context) {
  const { state, profile, sides, trees } = context;
  const func = profile.labels[state.func] ? state.func : 0;
  const key = `${func} ${state.up}`;
  if (!trees.has(key)) {
    const whole = state.up ? treeOfLeaves : treeOfAll;
    trees.set(key, func ? treeOfFunction(profile, sides, func, state.up) : whole(profile, sides));
  }
  context.whenShown = () => flameGraph.show(context, trees.get(key));
  return [
    el('div.tools',
      choices('Direction', [[func ? 'Callees' : 'Top-down', { up: 0, zoom: '' }, !state.up],
        [func ? 'Callers' : 'Inverted', { up: 1, zoom: '' }, state.up]]),
      profile.event.diff && choices('Widths', [['New', { base: 0 }, !state.base],
        ['Base, with what is gone', { base: 1 }, state.base]]),
      Boolean(state.zoom) && link({ zoom: '' }, 'Zoom out'),
      func > 0 && link({ func: 0, zoom: '' }, 'All functions'),
      el('span.legend', flameLegend(profile))),
    flameGraph.details,
    flameGraph.element,
  ];
}
