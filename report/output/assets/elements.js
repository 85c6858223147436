// What the views are built from: elements, numbers as text, and tables. Names are only ever text.
/* global KIND, linkTo */
/* exported el, link, remark, percentOf, showCount, showTime, showWeight, showPercent, functionLink,
   functionCell, shareCell, table, choices, cssValue, sharpContext */
'use strict';

// el('p.remark', { title: 'why' }, 'text', child). Children that are false or null are left out.
function el(selector, ...content) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(' ');
  for (const item of content.flat(Infinity)) {
    if (item instanceof Node || typeof item === 'string') element.append(item);
    else if (item) for (const [name, value] of Object.entries(item)) element.setAttribute(name, value);
  }
  return element;
}

const link = (changes, ...content) => el('a', { href: linkTo(changes) }, ...content);
const remark = (...content) => el('p.remark', ...content);
const cssValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

// Gives a canvas that size in CSS pixels, and empties it.
function sharpContext(canvas, width, height) {
  const ratio = window.devicePixelRatio;
  const [across, down] = [width, height].map((length) => Math.round(length * ratio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  canvas.style.height = `${height}px`;
  const context = canvas.getContext('2d');
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = `12px ${cssValue('--sans')}`;
  return context;
}

const percentOf = (part, whole) => (whole ? 100 * part / whole : 0);
const showPercent = (percent) => (percent > 0 && percent < 0.005 ? '<0.01%' : `${percent.toFixed(2)}%`);
const showCount = (count) => String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',');

function showTime(ns) {
  if (ns >= 1e9) return `${(ns / 1e9).toFixed(2)} s`;
  return ns >= 1e6 ? `${(ns / 1e6).toFixed(1)} ms` : `${(ns / 1e3).toFixed(0)} \u00b5s`;
}

const showWeight = ({ event }, weight) => (
  event.unit === 'ns' ? showTime(weight) : `${showCount(weight)} ${event.unit}`);

const kindName = (kind) => Object.keys(KIND)[kind];

function functionLink(label, text = label.name) {
  const name = label.isFunction ? link({ view: 'function', func: label.id }, text) : text;
  return el(`span.name.${kindName(label.kind)}`, name, label.place && el('small', ` ${label.place}`),
    label.isInlined && el('small', ' inlined'));
}

// In a narrow window the module moves beneath the name.
const functionCell = (label) => [functionLink(label), el('small.narrow', label.module)];

function shareCell(percent, shade = 'self') {
  if (!percent) return '';
  return el(`span.share.${shade}`, { style: `--share:${Math.min(percent, 100).toFixed(1)}%` }, showPercent(percent));
}

function choices(name, options) {
  return el('span.choices', { role: 'group', 'aria-label': name }, options.map(([text, changes, isCurrent]) => (
    link(changes, isCurrent && { 'aria-current': 'true' }, text))));
}

function sortedRows(columns, rows, sort) {
  const column = columns.find(({ title, value }) => value && title === sort.replace(/^-/, ''));
  if (!column) return rows;
  const sign = sort.startsWith('-') ? -1 : 1;
  const compare = (a, b) => (column.isText ? (a > b) - (a < b) : b - a);
  const values = rows.map(column.value);
  return rows.map((row, i) => i).sort((a, b) => sign * compare(values[a], values[b]) || a - b).map((i) => rows[i]);
}

// A column has a title and show(row); perhaps value(row) to sort by, isText, and isExtra if a narrow
// window can do without it. Rows start in the order of the column called firstSort, or as they come.
function table(state, columns, rows, firstSort = '') {
  const sort = state.sort || firstSort;
  const classes = (column) => (column.isText ? '.text' : '.number') + (column.isExtra ? '.extra' : '') +
    (column.isMain ? '.main' : '');
  const heading = (column) => {
    const isSorted = column.value && sort.replace(/^-/, '') === column.title;
    const rises = sort.startsWith('-') !== Boolean(column.isText);
    return el(`th${classes(column)}`, isSorted && { 'aria-sort': rises ? 'ascending' : 'descending' },
      column.value ? link({ sort: sort === column.title ? `-${sort}` : column.title }, column.title) : column.title);
  };
  if (!rows.length) return remark('Nothing here passes the filters and the search.');
  const shown = sortedRows(columns, rows, sort).slice(0, state.rows);
  return el('div.table',
    el('table', el('thead', el('tr', columns.map(heading))),
      el('tbody', shown.map((row) => el('tr', columns.map((column) => el(`td${classes(column)}`, column.show(row))))))),
    shown.length < rows.length && remark(`${showCount(shown.length)} of ${showCount(rows.length)} rows. `,
      link({ rows: shown.length + 400 }, 'Show more')));
}
