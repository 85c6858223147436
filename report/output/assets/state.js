// All that the page shows follows from the part of its address after "#". So every state has a link,
// and the browser's Back undoes a step.
/* exported readState, linkTo, goTo, goWithoutStep */
'use strict';

const DEFAULT_STATE = {
  view: '',
  event: 0,
  search: '',
  only: 0, // the stacks that the search finds
  from: 0, // slices of time
  to: 0,
  command: '', // these two by name, so that they hold for every event
  thread: '',
  func: 0, // a label
  up: 0, // the flame graph is inverted
  base: 0, // it has the widths of a diff's base
  zoom: '', // labels with dots between
  line: -1,
  sort: '',
  rows: 100,
};

// What belongs to one view, and so ends with it.
const OF_ONE_VIEW = { func: 0, up: 0, zoom: '', line: -1, sort: '', rows: 100 };

function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  const state = { ...DEFAULT_STATE };
  for (const [key, fallback] of Object.entries(DEFAULT_STATE)) {
    if (typeof fallback === 'string') state[key] = given.get(key) || fallback;
    else if (/^\d{1,9}$/.test(given.get(key))) state[key] = Number(given.get(key));
  }
  return state;
}

function linkTo(changes) {
  const state = { ...readState(), ...('view' in changes ? OF_ONE_VIEW : {}), ...changes };
  return `#${new URLSearchParams(Object.entries(state).filter(([key, value]) => value !== DEFAULT_STATE[key]))}`;
}

function goTo(changes) {
  location.hash = linkTo(changes);
}

function goWithoutStep(changes) {
  location.replace(linkTo(changes));
}
