// One function: its cost, its callers and callees, and its annotated code.
/* global NEW, treeOfFunction, el, link, remark, table, percentOf, showCount, showPercent, showWeight,
   functionLink, functionCell, shareCell, shareColumns */
/* exported functionView */
'use strict';

// As report/annotate/annotation.h numbers them.
const LINE_KINDS = ['instruction', 'part', 'source', 'form', 'aside', 'fold'];
const LINE_MEMBERS = ['kind', 'text', 'comment', 'offset', 'label', 'target', 'callee', 'beneath', 'isPatched'];
const WARM_PERCENT = 0.5;
const HOT_PERCENT = 5;
const FIRST_NEIGHBOURS = 8;

function neighbours(context, label, goesUp) {
  const { state, profile, sides } = context;
  const { children } = treeOfFunction(profile, sides, label.id, goesUp);
  const limited = { ...state, rows: state.rows > 100 ? state.rows : FIRST_NEIGHBOURS };
  return el(`section.${goesUp ? 'callers' : 'callees'}`,
    el('h2', goesUp ? 'Callers' : 'Callees', children.length > 0 &&
      link({ view: 'flame', func: label.id, up: Number(goesUp) }, 'as a flame graph')),
    children.length ? table(limited, [
      ...shareColumns(context, 'Share', (box, side) => box.weights[side], 'total'),
      { title: 'Function', isText: true, isMain: true, show: (box) => functionCell(profile.labels[box.label]) },
      { title: 'Module', isText: true, isExtra: true, show: (box) => profile.labels[box.label].module },
    ], children) : remark(goesUp ? 'No stack shows any.' : 'No sample fell in any.'));
}

function readLines(listing, sums) {
  return listing.lines.map((values, index) => ({
    ...Object.fromEntries(LINE_MEMBERS.map((member, i) => [member, values[i]])),
    index,
    cells: listing.columns.map((_, i) => values[LINE_MEMBERS.length + i] || ''),
    self: sums.byTag[listing.firstTag + index + 1] || 0,
    samples: sums.samplesByTag[listing.firstTag + index + 1] || 0,
  }));
}

function instructionText({ text, target, callee }) {
  if (target >= 0) return link({ line: target }, text);
  return callee ? link({ view: 'function', func: callee }, text) : text;
}

function lineRow({ isFiltered }, listing, line, self) {
  const comment = Boolean(line.comment) && el('i', `  ${line.comment}`);
  const id = { id: `line-${line.index}`, tabindex: -1 };
  if (LINE_KINDS[line.kind] !== 'instruction') {
    return el(`tr.${LINE_KINDS[line.kind]}`, id, el('td'), el('td.extra'), el('td.extra'),
      el('td', { colspan: line.cells.length + 2 }), el('td.main', line.text, comment));
  }
  const percent = percentOf(line.self, self);
  const heat = (percent >= HOT_PERCENT && '.hot') || (percent >= WARM_PERCENT && '.warm') || '';
  const place = listing.isByLine ? String(line.offset) : `+0x${line.offset.toString(16)}`;
  return el(`tr${heat}${line.isPatched ? '.patched' : ''}`, id,
    el('td.number', line.samples ? showPercent(percent) : ''),
    el('td.number.extra', line.samples ? showCount(line.samples) : ''),
    el('td.number.extra', line.beneath && !isFiltered ? showPercent(percentOf(line.beneath, listing.total)) : ''),
    line.cells.map((text) => el('td.number', text)),
    el('td.number.place', place),
    el('td.place', line.label ? `L${line.label}:` : ''),
    el('td.main', instructionText(line), comment));
}

function code(context, listing) {
  const { state, isFiltered } = context;
  const lines = readLines(listing, context.sides[NEW]);
  const self = lines.reduce((sum, line) => sum + line.self, 0);
  const hottest = lines.reduce((best, line) => (line.self > best.self ? line : best));
  const box = el('div.code', { tabindex: 0, 'aria-label': 'Annotated code' }, el('table',
    el('thead', el('tr', el('th.number', 'Self'), el('th.number.extra', 'Samples'),
      el('th.number.extra', isFiltered ? '' : 'Beneath'), listing.columns.map((title) => el('th.number', title)),
      el('th.number', listing.isByLine ? 'Line' : 'Offset'), el('th'), el('th', listing.isByLine ? 'Source' : 'Instruction'))),
    el('tbody', lines.map((line) => lineRow(context, listing, line, self)))));
  context.whenShown = () => {
    const chosen = document.getElementById(`line-${state.line}`);
    const row = chosen || document.getElementById(`line-${hottest.index}`);
    box.scrollTop = row.offsetTop - box.clientHeight / 2;
    if (!chosen) return;
    chosen.classList.add('chosen');
    chosen.focus();
  };
  return [
    remark('Self is a line\'s share of the function\'s own cost. ', isFiltered
      ? listing.columns.length > 0 && 'The other columns are of the whole recording.'
      : el('span.extra', 'Beneath is its share of the function\'s total, spent in what it called.')),
    listing.notes.map((note) => remark(note)),
    box,
  ];
}

function codeOrWhyNot(context, label) {
  const listing = (context.profile.event.listings || []).find((it) => it.label === label.id);
  if (listing) return listing.error ? remark(listing.error) : code(context, listing);
  if (label.isInlined) return remark('It is inlined, so its instructions are among those of its callers.');
  return remark('The page has the code of the hottest functions only. With the recording, run ',
    el('code', 'krep --annotate'), ' for this one.');
}

function functionView(context) {
  const { state, profile, sides: [sums] } = context;
  const { self, total } = sums.byLabel;
  const functions = profile.labels.filter((label) => label.isFunction);
  const label = functions.find(({ id }) => id === state.func) ||
    functions.reduce((best, other) => (self[other.id] > self[best.id] ? other : best), functions[0]);
  if (!label) return remark('No function has samples.');
  const figure = (title, weight, shade) => el('span', title, shareCell(percentOf(weight, sums.whole), shade) || el('b', 'none'),
    weight > 0 && el('small', showWeight(profile, weight)));
  return [
    el('div.subject', el('h2', functionLink({ ...label, isFunction: false }), el('small', ` ${label.module}`)),
      el('div.figures', !label.isInlined && figure('Self', self[label.id], 'self'), figure('Total', total[label.id], 'total'))),
    el('div.halves', neighbours(context, label, true), neighbours(context, label, false)),
    el('h2', 'Code'),
    codeOrWhyNot(context, label),
  ];
}
