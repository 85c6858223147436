// One event's profile, as report/output/page writes it, and every sum that the views show.
// Nodes of the call tree are numbered depth first, so those beneath one are a range.
/* global parseSearch, judgeNames */
/* exported KIND, NEW, BASE, Profile, Sums */
'use strict';

const KIND = { root: 0, command: 1, truncated: 2, wait: 3, user: 4, kernel: 5, module: 6, jit: 7 };
const NEW = 0;
const BASE = 1;

const LETTER_VALUES = new Uint8Array(128);
Array.from('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/').forEach((letter, value) => {
  LETTER_VALUES[letter.charCodeAt(0)] = value;
});

class NumberReader {
  constructor(text) {
    this.text = text;
    this.at = 0;
  }

  next() {
    let number = 0;
    for (let scale = 1; ; scale *= 32) {
      const value = LETTER_VALUES[this.text.charCodeAt(this.at++)];
      number += (value & 31) * scale;
      if (!(value & 32)) return number;
    }
  }

  nextDifference() {
    const number = this.next();
    return number % 2 ? -(number + 1) / 2 : number / 2;
  }
}

function readLabels(event) {
  const numbers = new NumberReader(event.labels);
  return event.names.map((name, id) => {
    const traits = numbers.next();
    const kind = traits >> 1;
    const isInlined = Boolean(traits & 1);
    const moduleId = numbers.next();
    const place = event.texts[numbers.next()];
    const isFunction = kind >= KIND.user;
    return { id, name, kind, isInlined, isFunction, moduleId, module: event.texts[moduleId], place };
  });
}

// A node's owner is the one that has its self cost: itself, unless it is inlined or a wait's state.
function readNodes(event, labels) {
  const count = event.nodeCount;
  const [parent, label, end, owner] = [0, 1, 2, 3].map(() => new Uint32Array(count));
  const numbers = new NumberReader(event.nodes);
  for (let node = 1; node < count; node++) {
    parent[node] = node - numbers.next();
    label[node] = numbers.next();
    const { isFunction, isInlined } = labels[label[node]];
    owner[node] = isFunction && !isInlined ? node : owner[parent[node]];
  }
  for (let node = count - 1; node >= 0; node--) {
    end[node] = end[node] || node + 1;
    end[parent[node]] = Math.max(end[parent[node]], end[node]);
  }
  return { count, parent, label, end, owner };
}

function readCells(event) {
  const count = event.cellCount;
  const [node, thread, slice, samples, tag] = [0, 1, 2, 3, 4].map(() => new Uint32Array(count));
  const [weight, tail] = [0, 1].map(() => new Float64Array(count));
  const numbers = new NumberReader(event.cells);
  for (let cell = 0, last = 0; cell < count; cell++) {
    last += numbers.nextDifference();
    node[cell] = last;
    thread[cell] = numbers.next();
    slice[cell] = numbers.next();
    const flags = numbers.next();
    samples[cell] = flags / 8;
    weight[cell] = samples[cell] * event.usualWeight + (flags & 4 ? numbers.nextDifference() : 0);
    tag[cell] = flags & 2 ? numbers.next() : 0;
    tail[cell] = flags & 1 ? numbers.next() : 0;
  }
  return { count, node, thread, slice, samples, tag, weight, tail };
}

class Profile {
  constructor(event, page) {
    this.event = event;
    this.sliceNs = page.sliceNs;
    this.slices = page.slices;
    this.labels = readLabels(event);
    this.nodes = readNodes(event, this.labels);
    this.cells = readCells(event);
    this.threads = event.threads.map(([command, pid, tid, side, isIdle, host], id) => (
      { id, command, pid, tid, side, isIdle, host, name: `${pid}/${tid}${host && ` on ${host}`}` }));
    this.tagCount = this.cells.tag.reduce((most, tag) => Math.max(most, tag), 0) + 1;
  }

  // What a search finds: a flag for each label, and for each node whether its stack has one.
  // Exclusions alone find the stacks that have none of theirs, as --ignore does.
  search(text) {
    if (this.found && this.found.text === text) return this.found;
    const patterns = parseSearch(text, text ? this.event.names.concat(this.event.texts) : []);
    const labels = new Uint8Array(this.labels.length);
    const { count, parent, label } = this.nodes;
    const stacks = new Uint8Array(count);
    const onlyExcludes = patterns.every((pattern) => pattern.excludes);
    if (patterns.length) {
      for (const { id, name, kind, module, isFunction, isInlined } of this.labels) {
        const aliases = name.includes(' [folded with ') ? name.slice(0, -1).split(/ \[folded with | \| /) : [];
        const names = isFunction && !isInlined ? [name, module, ...aliases] : [name];
        labels[id] = kind > KIND.command && judgeNames(patterns, names);
      }
      stacks[0] = onlyExcludes;
      for (let node = 1; node < count; node++) {
        stacks[node] = onlyExcludes ? stacks[parent[node]] & labels[label[node]] : stacks[parent[node]] | labels[label[node]];
      }
    }
    this.found = { text, patterns, onlyExcludes, labels, stacks };
    return this.found;
  }

  // The part of a cell's weight that lies in a range of slices. Only a wait can span several.
  weightWithin(cell, from, to) {
    const { slice, weight, tail } = this.cells;
    if (!tail[cell]) return slice[cell] >= from && slice[cell] < to ? weight[cell] : 0;
    const endNs = slice[cell] * this.sliceNs + tail[cell] - 1;
    const startNs = Math.max(endNs - weight[cell], from ? from * this.sliceNs : -Infinity);
    return Math.max(Math.min(endNs, to * this.sliceNs) - startNs, 0);
  }

  // Whether each cell passes all of a filter but its time.
  judgeCells({ command, thread, focus }) {
    const threads = this.threads.map((it) => (
      (!command || this.labels[it.command].name === command) && (!thread || it.name === thread)));
    const stacks = focus ? this.search(focus).stacks : null;
    const kept = new Uint8Array(this.cells.count);
    for (let cell = 0; cell < kept.length; cell++) {
      kept[cell] = threads[this.cells.thread[cell]] && (!stacks || stacks[this.cells.node[cell]]);
    }
    return kept;
  }
}

// The weights of one side's cells that pass a filter, added up in every way.
class Sums {
  constructor(profile, side, kept, from, to) {
    const { cells, nodes } = profile;
    this.profile = profile;
    this.before = new Float64Array(cells.count + 1);
    this.self = new Float64Array(nodes.count);
    this.selfSamples = new Float64Array(nodes.count);
    this.byThread = new Float64Array(profile.threads.length);
    this.byTag = new Float64Array(profile.tagCount);
    this.samplesByTag = new Float64Array(profile.tagCount);
    this.samples = 0;
    const isOurs = profile.threads.map((thread) => thread.side === side);
    for (let cell = 0; cell < cells.count; cell++) {
      this.before[cell + 1] = this.before[cell];
      if (!kept[cell] || !isOurs[cells.thread[cell]]) continue;
      const weight = profile.weightWithin(cell, from, to);
      if (!weight && (cells.slice[cell] < from || cells.slice[cell] >= to || cells.weight[cell])) continue;
      this.before[cell + 1] += weight;
      this.self[cells.node[cell]] += weight;
      this.selfSamples[cells.node[cell]] += cells.samples[cell];
      this.byThread[cells.thread[cell]] += weight;
      this.byTag[cells.tag[cell]] += weight;
      this.samplesByTag[cells.tag[cell]] += cells.samples[cell];
      this.samples += cells.samples[cell];
    }
    this.total = this.self.slice();
    for (let node = nodes.count - 1; node > 0; node--) this.total[nodes.parent[node]] += this.total[node];
    this.whole = this.total[0];
  }

  // Self and total cost by some number of each label. A stack counts once in a total.
  tally(count, keyOf) {
    const { nodes, labels } = this.profile;
    const keys = Uint32Array.from(labels, keyOf);
    const [self, total, samples] = [0, 1, 2].map(() => new Float64Array(count));
    const countedUntil = new Uint32Array(count);
    for (let node = 1; node < nodes.count; node++) {
      const key = keys[nodes.label[node]];
      const ownerKey = keys[nodes.label[nodes.owner[node]]];
      self[ownerKey] += this.self[node];
      samples[ownerKey] += this.selfSamples[node];
      if (node < countedUntil[key]) continue;
      total[key] += this.total[node];
      countedUntil[key] = nodes.end[node];
    }
    return { self, total, samples };
  }

  get byLabel() {
    this.labelTally = this.labelTally || this.tally(this.profile.labels.length, (label) => label.id);
    return this.labelTally;
  }

  get byModule() {
    this.moduleTally = this.moduleTally || this.tally(this.profile.event.texts.length, (label) => label.moduleId);
    return this.moduleTally;
  }

  weightOfStacks(flags) {
    let weight = 0;
    for (let node = 1; node < flags.length; node++) weight += flags[node] * this.self[node];
    return weight;
  }
}
