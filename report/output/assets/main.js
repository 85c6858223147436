// The frame of the page, and the one way from its address to what it shows.
/* global NEW, BASE, Profile, Sums, describeSearch, readState, linkTo, goTo, goWithoutStep, el, link,
   percentOf, showCount, showPercent, showWeight, Timeline, showSeconds, flameView, functionsView,
   functionView, modulesView, threadsView, waitsView, changesView, askedView, recordingView */
'use strict';

const page = JSON.parse(document.getElementById('profile').textContent);
const profiles = [];
const waitsEvent = page.events.findIndex((event) => event.waits);

// The first that an event has is the one that it opens with.
const VIEWS = [
  { name: 'changes', title: 'Changes', show: changesView, exists: (event) => event.diff },
  { name: 'table', title: 'Table', show: askedView, exists: (event) => event.table },
  { name: 'flame', title: 'Flame graph', show: flameView },
  { name: 'functions', title: 'Functions', show: functionsView },
  { name: 'function', title: 'Calls and code', show: functionView },
  { name: 'modules', title: 'Modules', show: modulesView },
  { name: 'threads', title: 'Threads', show: threadsView },
  { name: 'waits', title: 'Waits', show: waitsView, exists: () => waitsEvent >= 0 },
  { name: 'recording', title: 'Recording', show: recordingView },
];
const viewsOf = ({ event }) => VIEWS.filter(({ exists }) => !exists || exists(event));
// Each event has its own numbers for these.
const OF_ONE_EVENT = { func: 0, zoom: '', line: -1 };

const parts = {
  heading: el('div.heading'),
  tabs: el('nav', { 'aria-label': 'Views' }),
  events: el('select', { 'aria-label': 'Event' }, page.events.map(({ name }) => el('option', name))),
  search: el('input', {
    type: 'search',
    placeholder: 'Search: vfs_*, [xfs], !name',
    'aria-label': 'Search functions and modules',
    spellcheck: 'false',
  }),
  scope: el('div.scope', { role: 'status' }),
  view: el('main'),
};
const timeline = new Timeline();
let context = {};
let isTyping = false;

// What the views take: the state, and the sums under its filters, which last for as long as those do.
function makeContext(state) {
  const index = state.view === 'waits' && waitsEvent >= 0 ? waitsEvent : Math.min(state.event, page.events.length - 1);
  profiles[index] = profiles[index] || new Profile(page.events[index], page);
  const profile = profiles[index];
  const found = profile.search(state.search);
  const focus = state.only && found.patterns.length ? state.search : '';
  const filter = { command: state.command, thread: state.thread, focus };
  const keptKey = JSON.stringify([index, filter]);
  const sumsKey = JSON.stringify([keptKey, state.from, state.to]);
  const kept = keptKey === context.keptKey ? context.kept : profile.judgeCells(filter);
  const { sides, trees } = sumsKey === context.sumsKey ? context : {
    sides: profile.event.sides.map((_, side) => new Sums(profile, side, kept, state.from, state.to || Infinity)),
    trees: new Map(),
  };
  const isFiltered = Boolean(state.from || state.to || filter.focus || state.command || state.thread);
  return { page, state, index, profile, found, kept, keptKey, sumsKey, sides, trees, isFiltered };
}

function heading({ profile: { event: { sides } } }) {
  const facts = ({ samples, quality, filter }) => [samples, quality, filter && `Exported with ${filter}`]
    .filter(Boolean).map((text) => el('span', text));
  return [
    el('h1', sides[BASE] ? 'New: ' : '', sides[NEW].machine),
    el('p', facts(sides[NEW])),
    sides[NEW].omissions && el('p', sides[NEW].omissions),
    sides[BASE] && el('p', el('span', `Base: ${sides[BASE].machine}`), facts(sides[BASE])),
    ...sides.map(({ faults }, side) => faults && el('p.warning', side === BASE ? 'Warning, base: ' : 'Warning: ', faults)),
  ].filter(Boolean);
}

function scope({ state, profile, sides, found }) {
  const chip = (text, changes) => el('a.chip', { href: linkTo(changes), title: 'Remove this filter' }, text);
  const seconds = (slice) => showSeconds(slice * profile.sliceNs);
  const share = (sums) => showPercent(percentOf(sums.weightOfStacks(found.stacks), sums.whole));
  const pattern = el('code', describeSearch(found.patterns));
  const { samples, whole } = sides[NEW];
  return [
    el('span', el('b', showWeight(profile, whole)), profile.event.unit !== 'samples' && ` in ${showCount(samples)} samples`),
    (state.from > 0 || state.to > 0) &&
      chip(`${seconds(state.from)} to ${seconds(state.to || page.slices)} s`, { from: 0, to: 0 }),
    state.command && chip(state.command, { command: '' }),
    state.thread && chip(`thread ${state.thread}`, { thread: '' }),
    found.patterns.length > 0 && (state.only ? chip(['stacks with ', pattern], { only: 0 }) : el('span.found',
      pattern, found.onlyExcludes ? ' leaves ' : ' is on ', el('b', share(sides[NEW])), ' of the stacks',
      sides[BASE] && `, and on ${share(sides[BASE])} in the base`, '. ', link({ only: 1 }, 'Keep only those'))),
  ].filter(Boolean);
}

function tabs({ profile }, current) {
  return viewsOf(profile).map((view, number) => link({ view: view.name },
    { 'aria-keyshortcuts': number + 1 }, view === current && { 'aria-current': 'page' }, view.title));
}

// What had the keyboard's focus is made anew, so its like gets it.
function keepingFocus(change) {
  const links = () => Array.from(document.querySelectorAll('a'));
  const active = document.activeElement;
  const position = links().indexOf(active);
  change();
  if (document.activeElement !== document.body) return;
  const successor = active.isConnected && active !== document.body ? active
    : links().slice(Math.max(position, 0)).find((it) => position >= 0 && it.textContent === active.textContent);
  (successor || parts.view.querySelector('canvas') || parts.view).focus({ preventScroll: true });
}

function render() {
  const before = context.state || {};
  context = makeContext(readState());
  const { state, profile } = context;
  const views = viewsOf(profile);
  const view = views.find(({ name }) => name === state.view) || views[0];
  keepingFocus(() => {
    parts.events.selectedIndex = context.index;
    if (!isTyping) parts.search.value = state.search;
    parts.heading.replaceChildren(...heading(context));
    parts.tabs.replaceChildren(...tabs(context, view));
    parts.scope.replaceChildren(...scope(context));
    parts.view.replaceChildren(el('div', view.show(context)));
    if (state.view !== before.view || state.func !== before.func) window.scrollTo(0, 0);
    if (page.slices > 1) timeline.show(context);
    if (context.whenShown) context.whenShown();
  });
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const tab = parts.tabs.children[Number(event.key) - 1];
  const isInField = event.target === parts.search || event.target === parts.events;
  if (event.key === 'Escape' && (isInField || context.state.search)) {
    parts.search.blur();
    goTo({ search: '', only: 0 });
  } else if (event.key === 'Enter' && event.target === parts.search) {
    (parts.view.querySelector('canvas, tbody a') || parts.view).focus();
  } else if (isInField) {
    return;
  } else if (event.key === '/') {
    parts.search.focus();
    parts.search.select();
  } else if (event.key === 't') {
    timeline.canvas.focus();
  } else if (tab) {
    document.activeElement.blur();
    tab.click();
  } else {
    return;
  }
  event.preventDefault();
}

// All that is typed at one go is one step for Back.
parts.search.addEventListener('input', () => {
  (isTyping ? goWithoutStep : goTo)({ search: parts.search.value });
  isTyping = true;
});
parts.search.addEventListener('blur', () => {
  isTyping = false;
});
parts.events.addEventListener('change', () => goTo({
  ...(context.state.view === 'waits' ? { view: '' } : {}), event: parts.events.selectedIndex, ...OF_ONE_EVENT,
}));
parts.view.tabIndex = -1;
window.addEventListener('hashchange', () => {
  isTyping = isTyping && readState().search === parts.search.value;
  render();
});
window.addEventListener('resize', render);
window.addEventListener('keydown', onKey);
window.matchMedia('(prefers-color-scheme: dark)').addEventListener('change', render);

document.body.append(
  el('header', parts.heading, el('div.controls', page.events.length > 1 && parts.events, parts.search), parts.tabs),
  el('div.filters', page.slices > 1 && timeline.canvas, parts.scope),
  parts.view,
  el('footer', [['1-9', 'views'], ['/', 'search'], ['t', 'timeline'], ['arrows', 'move'], ['Enter', 'zoom in'],
    ['Esc', 'zoom out'], ['f', 'calls and code']].map(([key, action]) => el('span', el('kbd', key), ` ${action}`))));
render();
