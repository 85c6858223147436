// The views that are tables. Each takes the context of main.js, and returns its elements.
/* global NEW, BASE, judgeNames, el, link, remark, table, percentOf, showCount, showTime, showWeight,
   showPercent, functionLink, functionCell, shareCell */
/* exported shareColumns, functionsView, modulesView, threadsView, waitsView, changesView, askedView,
   recordingView */
'use strict';

// A column of shares, and in a diff one for the base before it. weightOf takes a row and a side.
function shareColumns({ sides }, title, weightOf, shade) {
  const column = (side, heading) => ({
    title: heading,
    value: (row) => weightOf(row, side),
    show: (row) => shareCell(percentOf(weightOf(row, side), sides[side].whole), side === BASE ? 'base' : shade),
    isExtra: side === BASE && shade === 'total',
  });
  return sides[BASE] ? [column(BASE, `Base ${title.toLowerCase()}`), column(NEW, title)] : [column(NEW, title)];
}

function costColumns(context, tally, idOf) {
  const { sides, profile } = context;
  const self = (row) => sides[NEW][tally].self[idOf(row)];
  const samples = (row) => sides[NEW][tally].samples[idOf(row)];
  return [
    ...shareColumns(context, 'Self', (row, side) => sides[side][tally].self[idOf(row)], 'self'),
    ...shareColumns(context, 'Total', (row, side) => sides[side][tally].total[idOf(row)], 'total'),
    { title: 'Own cost', isExtra: true, show: (row) => (self(row) ? showWeight(profile, self(row)) : '') },
    { title: 'Samples', isExtra: true, value: samples, show: (row) => (samples(row) ? showCount(samples(row)) : '') },
  ];
}

const passesSearch = ({ found }, names) => !found.patterns.length || judgeNames(found.patterns, names);

function functionsView(context) {
  const { state, profile, sides, found } = context;
  const rows = profile.labels.filter(({ id, isFunction }) => isFunction &&
    sides.some((sums) => sums.byLabel.total[id]) && (state.only || !found.patterns.length || found.labels[id]));
  return table(state, [
    ...costColumns(context, 'byLabel', (label) => label.id),
    { title: 'Function', isText: true, isMain: true, value: (label) => label.name, show: functionCell },
    { title: 'Module', isText: true, isExtra: true, value: (label) => label.module, show: (label) => label.module },
  ], rows, 'Self');
}

function modulesView(context) {
  const { state, profile: { event, labels }, sides, found } = context;
  const withMatches = new Set(labels.filter(({ id }) => found.labels[id]).map(({ moduleId }) => moduleId));
  const rows = event.texts.map((_, id) => id).filter((id) => id && sides.some((sums) => sums.byModule.total[id]) &&
    (state.only || !found.patterns.length || withMatches.has(id)));
  return table(state, [
    ...costColumns(context, 'byModule', (id) => id),
    {
      title: 'Module',
      isText: true,
      isMain: true,
      value: (id) => event.texts[id],
      show: (id) => link({ view: 'functions', search: event.texts[id], only: 0 }, event.texts[id]),
    },
  ], rows, 'Self');
}

function threadsView(context) {
  const { state, profile, sides } = context;
  const nameOf = (row) => profile.labels[row.command].name;
  const commands = new Map();
  const threads = profile.threads.filter(({ id, side }) => sides[side].byThread[id]);
  for (const { id, command, side } of threads) {
    if (!commands.has(command)) commands.set(command, { command, weights: [0, 0], threads: 0 });
    commands.get(command).weights[side] += sides[side].byThread[id];
    commands.get(command).threads += side === NEW;
  }
  const costs = (weightOf) => [...shareColumns(context, 'Share', weightOf, 'self'),
    { title: 'Cost', isExtra: true, show: (row) => showWeight(profile, weightOf(row, NEW)) }];
  const name = (title, changes) => (
    { title, isText: true, isMain: true, value: nameOf, show: (row) => link({ view: 'flame', ...changes(row) }, nameOf(row)) });
  const number = (title, key) => ({ title, value: (row) => row[key], show: (row) => String(row[key]) });
  const host = { title: 'Host', isText: true, value: (row) => row.host, show: (row) => row.host };
  return [
    remark('Choose a command or a thread to see only its samples, in every view.'),
    el('div.halves',
      el('section', el('h2', 'Commands'), table(state, [
        ...costs((row, side) => row.weights[side]), number('Threads', 'threads'),
        name('Command', (row) => ({ command: nameOf(row), thread: '' })),
      ], Array.from(commands.values()), 'Share')),
      !sides[BASE] && el('section', el('h2', 'Threads'), table(state, [
        ...costs((row) => sides[NEW].byThread[row.id]), number('PID', 'pid'), number('TID', 'tid'),
        name('Thread', (row) => ({ command: nameOf(row), thread: row.name })),
        ...(threads.some((row) => row.host) ? [host] : []),
      ], threads, 'Share'))),
  ];
}

function waitsView(context) {
  const { state, profile: { event, cells }, sides: [sums], found, isFiltered } = context;
  const foundTags = new Set(cells.tag.filter((_, cell) => found.stacks[cells.node[cell]]));
  const rows = event.waits.map((row, tag) => ({ ...row, time: sums.byTag[tag + 1] || 0, isFound: foundTags.has(tag + 1) }))
    .filter((row) => row.time && (row.isFound || !found.patterns.length ||
      (!found.onlyExcludes && passesSearch(context, row.text.split(/[ ()]+/)))));
  const part = (title, isIdle) => rows.some((row) => row.isIdle === isIdle) && [el('h2', title), table(state, [
    { title: 'Time', value: (row) => row.time, show: (row) => showTime(row.time) },
    { title: 'Share', isExtra: true, show: (row) => shareCell(percentOf(row.time, sums.whole), 'wait') },
    ...(isFiltered ? [] : [
      { title: 'Count', value: (row) => row.count, show: (row) => showCount(row.count) },
      { title: 'Longest', isExtra: true, value: (row) => row.longest, show: (row) => showTime(row.longest) }]),
    {
      title: 'Who waits, and where',
      isText: true,
      isMain: true,
      show: (row) => [row.text, row.details.map((line) => (
        el('div.cause', { style: `margin-left:${line.search(/\S/) - 11}ch` }, line.trim())))],
    },
  ], rows.filter((row) => row.isIdle === isIdle), 'Time')];
  return [
    isFiltered && remark('Times follow the filters. The paths and wakers beneath a row are of the whole recording.'),
    !rows.length && remark('No wait passes the filters and the search.'),
    part('Waits for a lock, another thread, the kernel or a CPU', false),
    event.longestWaits.length > 0 && !isFiltered && [el('h2', event.longestWaits[0]),
      el('pre', event.longestWaits.slice(1).join('\n'))],
    part('Idle: asleep by choice, or waiting for work', true),
  ];
}

// Those of a table that krep has worked out. The function's is the last, or else none is a link.
function keyColumns({ profile }, headings) {
  return headings.map((title, i) => ({
    title,
    isText: true,
    isMain: i === headings.length - 1,
    isExtra: title === 'Shared Object' && headings.length > 1,
    value: (row) => row.keys[i],
    show: (row) => [
      title === 'Symbol' && row.label ? functionLink(profile.labels[row.label], row.keys[i].slice(4)) : row.keys[i],
      i === headings.length - 1 && Boolean(row.story) && el('div.cause', row.story)],
  }));
}

function fixedTable(context, { keys, rows, leftOut }, columns) {
  const passes = (row) => passesSearch(context, row.keys.map((key) => key.replace(/^\[[k.]\] /, '')));
  return [
    context.isFiltered && remark('This table is of the whole recording: the filters do not apply to it.'),
    table(context.state, [...columns, ...keyColumns(context, keys)], rows.filter(passes)),
    leftOut > 0 && remark(`${showCount(leftOut)} smaller rows are not in this table; krep --stdio prints them.`),
  ];
}

function changesView(context) {
  const { diff } = context.profile.event;
  const ratio = (row) => (row.isNew && 'new') || (row.isGone && 'gone') || `${row.ratio.toFixed(2)}x`;
  const change = (row) => el(`b.${(!row.isReal && 'noise') || (row.change > 0 ? 'grew' : 'shrank')}`,
    `${row.change > 0 ? '+' : ''}${row.change.toFixed(2)}%${row.isReal ? '' : ' ~'}`);
  const share = (title, key) => ({ title, isExtra: true, value: (row) => row[key], show: (row) => showPercent(row[key]) });
  const columns = [{ title: 'Change', value: (row) => row.change, show: change }, { title: 'Ratio', show: ratio },
    share('Base', 'base'), share('New', 'new')];
  const gone = diff.rows.filter((row) => row.isGone && row.isReal);
  return [
    remark(`What kept its proportions weighs ${diff.scale.toFixed(2)}x as much in the new recording. With that taken `,
      `out, Change is what a row's ${diff.cost} cost adds to the base's whole. ~ marks sampling noise.`),
    diff.machines.length > 0 && el('details', el('summary', `The machines differ in ${diff.machines.length} points`),
      el('pre', diff.machines.map(([key, base, now]) => `${key}: ${base} \u2192 ${now}`).join('\n'))),
    gone.length > 0 && [el('h2', 'Gone'), fixedTable(context, { keys: diff.keys, rows: gone }, columns)],
    el('h2', 'All changes'),
    fixedTable(context, diff, columns),
  ];
}

// The table that --sort, --group, --stats or -b have asked for.
function askedView(context) {
  const asked = context.profile.event.table;
  const share = (title, key) => ({ title, value: (row) => row[key], show: (row) => shareCell(row[key], key) });
  return [
    Boolean(asked.overall) && remark(asked.overall),
    fixedTable(context, asked, [share('Self', 'self'), { ...share('Total', 'total'), isExtra: true },
      { title: 'Samples', isExtra: true, value: (row) => row.samples, show: (row) => showCount(row.samples) },
      ...asked.measures.map((title, i) => (
        { title, value: (row) => row.measures[i][1] || 0, show: (row) => row.measures[i][0] }))]),
  ];
}

function recordingView({ page, profile }) {
  const list = (pairs) => el('dl', pairs.map(([key, value, remedy]) => (
    [el('dt', key), el('dd', value, Boolean(remedy) && el('div.cause', remedy))])));
  const truncations = profile.event.sides[NEW].truncations;
  return [
    page.eventsLeftOut > 0 && remark(`${page.eventsLeftOut} more events are not in this page; export them with --event.`),
    truncations.length > 0 && [el('h2', 'Stacks'), list(truncations)],
    page.inputs.map(({ title, pairs }) => [el('h2', title), list(pairs)]),
  ];
}
