// The cost over time, above every view. A range that is chosen in it filters them all.
/* global KIND, goTo, el, cssValue, sharpContext */
/* exported Timeline, showSeconds */
'use strict';

const TIMELINE_HEIGHT = 62;
const AXIS_HEIGHT = 16;
const BAND_COLOURS = ['--user', '--kernel', '--wait', '--noise'];

const showSeconds = (ns) => String(Number((ns / 1e9).toPrecision(9)));

// For each of BAND_COLOURS, the weight in each slice.
function sumBands(profile, kept) {
  const { cells, nodes, labels, threads, slices, sliceNs } = profile;
  const bands = BAND_COLOURS.map(() => new Float64Array(slices));
  const bandOf = labels.map(({ kind }) => (
    kind === KIND.wait ? 2 : Number(kind === KIND.kernel || kind === KIND.module)));
  for (let cell = 0; cell < cells.count; cell++) {
    if (!kept[cell]) continue;
    const band = bands[threads[cells.thread[cell]].isIdle ? 3 : bandOf[nodes.label[cells.node[cell]]]];
    let left = cells.weight[cell];
    let room = cells.tail[cell] ? cells.tail[cell] - 1 : left;
    for (let slice = cells.slice[cell]; slice >= 0 && left > 0; slice--, left -= room, room = sliceNs) {
      band[slice] += Math.min(left, room);
    }
  }
  return bands;
}

class Timeline {
  constructor() {
    this.canvas = el('canvas.timeline', {
      tabindex: 0,
      role: 'application',
      title: 'Drag to choose a range of time; click to see all again',
      'aria-label': 'Timeline. Arrows move, Shift and arrows choose a range, Enter applies it, Escape clears it.',
    });
    this.draft = null; // the slices at which a choice has started and now is
    this.canvas.addEventListener('pointerdown', (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      this.downAt = event.offsetX;
      this.choose(this.sliceAt(event), this.sliceAt(event));
    });
    this.canvas.addEventListener('pointermove', (event) => {
      if (this.draft && event.buttons) this.choose(this.draft[0], this.sliceAt(event));
    });
    this.canvas.addEventListener('pointerup', ({ offsetX }) => this.apply(Math.abs(offsetX - this.downAt) > 2));
    this.canvas.addEventListener('keydown', (event) => this.onKey(event));
    this.canvas.addEventListener('blur', () => {
      this.draft = null;
      this.draw();
    });
  }

  show({ profile, kept, state }) {
    if (kept !== this.kept) this.bands = sumBands(profile, kept);
    Object.assign(this, { profile, kept, state, draft: null });
    this.draw();
  }

  sliceAt({ offsetX }) {
    return Math.floor(offsetX / this.canvas.clientWidth * this.profile.slices);
  }

  choose(...ends) {
    this.draft = ends.map((slice) => Math.max(Math.min(slice, this.profile.slices - 1), 0));
    this.draw();
  }

  get range() {
    if (this.draft) return [Math.min(...this.draft), Math.max(...this.draft) + 1];
    return [this.state.from, this.state.to || this.profile.slices];
  }

  apply(isRange) {
    const [from, to] = isRange && this.draft ? this.range : [0, 0];
    this.draft = null;
    goTo({ from, to });
    this.draw();
  }

  onKey(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key] * Math.ceil(this.profile.slices / 50);
    const [start, now] = this.draft || [this.state.from, this.state.from];
    if (step && !event.altKey) this.choose(event.shiftKey ? start : now + step, now + step);
    else if (event.key === 'Enter' || event.key === 'Escape') this.apply(event.key === 'Enter');
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  drawAxis(pen, width) {
    const { slices, sliceNs } = this.profile;
    const wanted = slices * sliceNs * 70 / width;
    const power = 10 ** Math.floor(Math.log10(wanted));
    const stepNs = [1, 2, 5, 10].map((factor) => factor * power).find((ns) => ns >= wanted);
    pen.fillStyle = cssValue('--muted');
    for (let i = 0; i * stepNs < slices * sliceNs; i++) {
      const x = Math.round(i * stepNs / sliceNs * width / slices);
      pen.fillRect(x, TIMELINE_HEIGHT - AXIS_HEIGHT, 1, 5);
      if (x + 44 < width) pen.fillText(`${showSeconds(i * stepNs)} s`, x + 4, TIMELINE_HEIGHT - 3);
    }
  }

  draw() {
    const width = this.canvas.clientWidth;
    if (!width) return;
    const pen = sharpContext(this.canvas, width, TIMELINE_HEIGHT);
    const { slices } = this.profile;
    const bottom = TIMELINE_HEIGHT - AXIS_HEIGHT;
    const xOf = (slice) => Math.round(slice * width / slices);
    const sums = this.bands[0].map((_, slice) => this.bands.reduce((sum, band) => sum + band[slice], 0));
    const scale = (bottom - 2) / Math.max(...sums, 1);
    const colours = BAND_COLOURS.map(cssValue);
    const [from, to] = this.range;
    for (let slice = 0; slice < slices; slice++) {
      let y = bottom;
      pen.globalAlpha = slice >= from && slice < to ? 1 : 0.25;
      this.bands.forEach((band, index) => {
        y -= band[slice] * scale;
        pen.fillStyle = colours[index];
        pen.fillRect(xOf(slice), y, xOf(slice + 1) - xOf(slice), band[slice] * scale);
      });
    }
    pen.globalAlpha = 1;
    if (this.draft || this.state.to) {
      Object.assign(pen, { strokeStyle: cssValue('--link'), lineWidth: 2 });
      pen.strokeRect(xOf(from) + 1, 1, Math.max(xOf(to) - xOf(from) - 2, 1), bottom - 1);
    }
    this.drawAxis(pen, width);
  }
}
