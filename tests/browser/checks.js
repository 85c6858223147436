// Works krep's page or SVG as a user would, and holds its numbers to those of krep's text.
//   node checks.js chromium|firefox FOLDER CHECK PAGE RECORDING [BASE]
/* global context, flameGraph, page */
'use strict';
const assert = require('assert');
const { execFileSync } = require('child_process');
const { pathToFileURL } = require('url');
const { withBrowser } = require('./browsers');

const [name, folder, check, file, recording, base] = process.argv.slice(2);
const url = pathToFileURL(file).href;

const krep = (...options) => execFileSync('krep', ['-q', ...options, recording], { maxBuffer: 1 << 30, encoding: 'utf8' });
const tableOf = (...options) => JSON.parse(krep('--json', ...options)).tables[0];
const percent = (part, whole) => (part && part / whole < 0.00005 ? '<0.01%' : `${(100 * part / whole).toFixed(2)}%`);

const go = (browser, state) => browser.run((hash) => { location.hash = hash; }, String(new URLSearchParams(state)));
const textOf = (browser, selector) => browser.run((it) => document.querySelector(it).innerText, selector);
const hashOf = (browser) => browser.run(() => location.hash);
const stateOf = async (browser) => Object.fromEntries(new URLSearchParams((await hashOf(browser)).slice(1)));
const rowsOf = (browser, selector = 'main') => browser.run((it) => Array.from(document.querySelectorAll(`${it} tbody tr`),
  (row) => Array.from(row.cells, (cell) => cell.innerText.trim())), selector);

const boundsOf = (browser, selector, text) => browser.run((wanted, words) => {
  const found = Array.from(document.querySelectorAll(wanted)).find((it) => !words || it.textContent === words);
  found.scrollIntoView({ block: 'nearest' });
  const { x, y, width } = found.getBoundingClientRect();
  return { x, y, width };
}, selector, text || '');

async function clickOn(browser, selector, text) {
  const { x, y } = await boundsOf(browser, selector, text);
  await browser.click(x + 4, y + 8);
}

async function type(browser, text) {
  for (const key of ['Escape', '/', ...text]) await browser.press(key);
}

// The weight under each direct caller of the compiler's outermost frame of that name, from folded stacks.
function callersOf(wanted) {
  const callers = new Map();
  for (const line of krep('--export', 'folded', '--weight', 'period').trim().split('\n')) {
    const frames = line.replace(/ \d+$/, '').replace(/_\[[kj]\]/g, '').split(';');
    const caller = frames[frames.indexOf(wanted, 1) - 1];
    if (!caller || frames[0] !== 'cc1plus') continue;
    callers.set(caller, (callers.get(caller) || 0) + Number(line.slice(line.lastIndexOf(' '))));
  }
  return callers;
}

// The innermost function with the most weight, inlined or not, and those that may tie with it.
function heaviestLeaves() {
  const weights = new Map();
  for (const line of krep('--export', 'folded', '--weight', 'period').trim().split('\n')) {
    const [, leaf, weight] = line.replace(/_\[[kji]\]/g, '').match(/([^;]*) (\d+)$/);
    weights.set(leaf, (weights.get(leaf) || 0) + Number(weight));
  }
  const most = Math.max(...weights.values());
  return Array.from(weights.keys()).filter((leaf) => weights.get(leaf) === most);
}

async function checkSearches(browser, whole) {
  const searches = [['xmalloc', 'xmalloc'], ['GGC_*', 'ggc_*'], ['[KERNEL]', '[kernel]'], ['bitmap_s', '*bitmap_s*'],
    ['no such name', 'no such name'], ['free,libc.so.6', 'free,libc.so.6'],
    ['ggc_*,!ggc_internal*', 'ggc_*,!ggc_internal*']];
  for (const [typed, patterns] of searches) {
    await type(browser, typed);
    assert.strictEqual(await textOf(browser, '.found b'), percent(tableOf('--focus', patterns).weight, whole), typed);
  }
  await type(browser, '!malloc');
  assert.strictEqual(await textOf(browser, '.found b'), percent(tableOf('--ignore', 'malloc').weight, whole));
  await browser.press('Escape');
}

async function checkTables(browser, state, ...filter) {
  const shares = ({ weight }) => (row) => [row.self, row.total].map((part) => (part ? percent(part, weight) : ''));
  const modules = tableOf('-s', 'dso', ...filter);
  await go(browser, { ...state, view: 'modules' });
  assert.deepStrictEqual((await rowsOf(browser)).map((row) => [row[4], row[0], row[1]]).sort(),
    modules.rows.map((row) => [row.dso, ...shares(modules)(row)]).sort());
  const functions = tableOf(...filter);
  await go(browser, { ...state, view: 'functions', rows: 500 });
  const shown = new Set((await rowsOf(browser)).map((row) => [row[4], row[5], row[3], row[0], row[1]].join()));
  for (const row of functions.rows.filter((it) => it.self).slice(0, 40)) {
    const wanted = [row.sym, row.dso, row.self_samples.toLocaleString('en'), ...shares(functions)(row)].join();
    assert(shown.has(wanted), `no row ${wanted} with ${filter}`);
  }
}

async function checkCallers(browser, whole) {
  await go(browser, { view: 'functions', search: 'xmalloc' });
  await clickOn(browser, 'tbody a', 'xmalloc');
  await clickOn(browser, '.callers a', 'Show more');
  const callers = Array.from(callersOf('xmalloc'), ([caller, weight]) => [percent(weight, whole), caller].join());
  assert(callers.length > 8, 'it is thinly spread');
  assert.deepStrictEqual((await rowsOf(browser, '.callers')).map((row) => row.slice(0, 2).join()).sort(), callers.sort());
}

async function checkTimeline(browser) {
  await go(browser, {});
  const { x, y, width } = await boundsOf(browser, '.timeline');
  await browser.drag(x + width / 4, x + width / 2, y + 20);
  const [from, , to] = (await textOf(browser, '.chip')).split(' ');
  const state = await stateOf(browser);
  await checkTables(browser, state, '--time', `${from},${to}`);
  await go(browser, { ...state, view: 'function' });
  const listing = krep('--annotate', '[hottest]', '--time', `${from},${to}`);
  const counts = Array.from(listing.matchAll(/^ +[\d.]+% +(\d+) /gm), (match) => match[1]);
  assert(counts.length, listing);
  assert.deepStrictEqual((await rowsOf(browser, '.code')).map((row) => row[1]).filter(Boolean), counts);
}

// Every link of every view and listing must lead to a state that shows what it promises.
async function checkLinks(browser) {
  await go(browser, {});
  const states = await browser.run(() => [...Array.from(document.querySelectorAll('nav a'), (tab) => tab.hash.slice(1)),
    ...page.events[0].listings.map(({ label }) => `view=function&func=${label}`)]);
  let jumps = 0;
  for (const state of states) {
    await go(browser, state);
    const links = await browser.run(() => Array.from(document.querySelectorAll('a'), ({ href, hash }) => {
      const to = new URLSearchParams(hash.slice(1));
      const isAlive = href.startsWith(location.href.split('#')[0]) &&
        (!to.has('line') || Boolean(document.getElementById(`line-${to.get('line')}`))) &&
        (!to.has('func') || context.profile.labels[to.get('func')].isFunction);
      return { hash, isAlive };
    }));
    assert.deepStrictEqual(links.filter((it) => !it.isAlive), []);
    jumps += links.filter((it) => it.hash.includes('line=')).length;
  }
  assert(jumps > 100, `${jumps} jumps`);
}

const picture = (browser) => browser.run(() => [document.body.innerText, document.querySelector('input').value,
  ...Array.from(document.querySelectorAll('canvas'), (canvas) => canvas.toDataURL())]);

async function checkHistoryAndKeys(browser) {
  await browser.open(url);
  const steps = [await textOf(browser, '.details')];
  for (const keys of [['ArrowDown', 'ArrowDown', 'Enter'], ['ArrowDown', 'Enter']]) {
    for (const key of keys) await browser.press(key);
    steps.push(await textOf(browser, '.details'));
  }
  assert.match(steps[1], /_start/);
  assert.match(steps[2], /__libc_start_main/);
  for (const step of [steps[1], steps[0]]) {
    await browser.run(() => new Promise((resolve) => {
      window.addEventListener('hashchange', () => resolve(), { once: true });
      history.back();
    }));
    assert.strictEqual(await textOf(browser, '.details'), step, 'Back undoes a zoom');
  }
  await clickOn(browser, '.choices a', 'Inverted');
  const { x, y } = await boundsOf(browser, '.flame');
  await browser.click(x + 3, y + 30);
  const details = await textOf(browser, '.details');
  assert(heaviestLeaves().some((leaf) => details.includes(leaf)), `${details} is not the heaviest leaf`);
  await browser.click(5, 5);
  await type(browser, 'alloc');
  for (const key of ['Enter', 't', 'ArrowRight']) await browser.press(key);
  for (let i = 0; i < 30; i++) await browser.press('ArrowRight', true);
  await browser.press('Enter');
  const hash = await hashOf(browser);
  for (const key of ['search', 'from', 'to', 'up', 'zoom']) assert(hash.includes(`${key}=`), hash);
  const before = await picture(browser);
  await browser.open(url + hash);
  assert.deepStrictEqual((await picture(browser)).slice(0, 3), before.slice(0, 3), 'a link restores its view');
}

async function checkFitsNarrowWindow(browser) {
  await browser.look(640, 800, 'dark');
  for (const hash of await browser.run(() => Array.from(document.querySelectorAll('nav a'), (tab) => tab.hash.slice(1)))) {
    await go(browser, hash);
    assert(await browser.run(() => [document.documentElement, ...document.querySelectorAll('.table')]
      .every((it) => it.scrollWidth <= it.clientWidth)), `${hash} is too wide`);
  }
}

const CHECKS = {
  // For a recording of compile.sh.
  async large(browser) {
    assert(await browser.run(() => page.events[0].nodeCount >= 100000), 'enough frames');
    const whole = tableOf().weight;
    await checkSearches(browser, whole);
    await checkTables(browser, {});
    await checkTables(browser, { search: 'ggc_*', only: 1 }, '--focus', 'ggc_*');
    await go(browser, { view: 'threads' });
    await clickOn(browser, 'tbody a', 'as');
    await checkTables(browser, await stateOf(browser), '--comms', 'as');
    await checkCallers(browser, whole);
    await checkTimeline(browser);
    await checkLinks(browser);
    await checkHistoryAndKeys(browser);
    await checkFitsNarrowWindow(browser);
  },

  // For one of a guest under xfs load.
  async kernel(browser) {
    await type(browser, '[xfs]');
    assert.strictEqual(await textOf(browser, '.found b'), percent(tableOf('--focus', '[xfs]').weight, tableOf().weight));
    await go(browser, { view: 'recording' });
    assert.match(await textOf(browser, 'main'), /cpu_model\s+QEMU/);
    await checkLinks(browser);
  },

  // For one of odd_names.
  async names(browser) {
    for (const view of ['functions', 'threads', 'flame', 'functions']) await go(browser, { view });
    assert((await textOf(browser, 'main')).includes('</script><img src=x'));
    assert.strictEqual(await browser.run(() => document.querySelectorAll('img').length), 0);
    await go(browser, { view: 'what', event: 9, func: 999999, zoom: 'x.7', thread: 9999, from: 9999, sort: '-', search: ',!' });
    assert.match(await textOf(browser, '.scope'), /in 0 samples/);
  },

  // For one of waiter queue, with --off-cpu.
  async waits(browser) {
    const seconds = (text) => parseFloat(text) / (text.endsWith('ms') ? 1000 : 1);
    const sliceNs = await browser.run(() => page.sliceNs);
    for (const [from, to] of [[0, 0], [37, 91]]) {
      await go(browser, { view: 'waits', from, to });
      const [row] = (await rowsOf(browser)).filter((it) => it[it.length - 1].includes('on shelf_lock'));
      const time = to ? ['--time', `${from * sliceNs}ns,${to * sliceNs}ns`] : [];
      const [, wanted] = krep('--waits', ...time).match(/^ +([\d.]+) .* on shelf_lock/m);
      assert(Math.abs(seconds(row[0]) - wanted) < 0.006, `${row[0]} against ${wanted}`);
      assert.match(row[row.length - 1], /ended by/);
    }
    await go(browser, { view: 'waits', search: 'do_futex' });
    assert.match(await textOf(browser, 'main'), /on shelf_lock/);
    await go(browser, { view: 'waits', command: 'keeper' });
    assert((await rowsOf(browser)).every((row) => row[row.length - 1].startsWith('keeper ')));
    await checkTables(browser, { event: 1 }, '-e', 'off-cpu');
    await checkFitsNarrowWindow(browser);
  },

  // For two recordings, of which only the base has a function called parse.
  async diff(browser) {
    const { rows } = JSON.parse(krep('--json', '--diff', base));
    const gone = rows.find((row) => row.sym === 'parse');
    assert.deepStrictEqual((await rowsOf(browser)).find((row) => row[5].startsWith('parse')).slice(0, 3),
      [`${gone.change.toFixed(2)}%`, 'gone', `${gone.base.percent.toFixed(2)}%`]);
    assert.match(await textOf(browser, 'main'), /Gone[^]*parse[^]*All changes/);
    const isDrawn = () => browser.run(() => flameGraph.rows.flat()
      .some(({ box }) => box && context.profile.labels[box.label].name === 'parse'));
    await clickOn(browser, 'nav a', 'Flame graph');
    assert(!await isDrawn());
    await clickOn(browser, '.choices a', 'Base, with what is gone');
    assert(await isDrawn());
    await checkFitsNarrowWindow(browser);
  },

  // For a flame graph of stages.
  async svg(browser) {
    const widthOf = (text) => browser.run((wanted) => Array.from(document.querySelectorAll('.frames text'))
      .find((it) => it.textContent === wanted).previousSibling.getBoundingClientRect().width, text);
    const whole = await widthOf('all');
    const parse = await widthOf('parse');
    assert(whole > 1000 && parse > 50 && parse < whole / 2, `widths ${whole} and ${parse}`);
    await clickOn(browser, '.frames text', 'encode');
    assert(Math.abs(await widthOf('encode') - whole) < 2, 'a click zooms in');
    await type(browser, 'PARSE');
    assert(Math.abs(await widthOf('parse') - parse) < 1, 'Esc zooms out');
    const matched = await browser.run(() => document.querySelector('.matches').textContent);
    assert.strictEqual(matched, `Matched: ${percent(tableOf('--focus', 'parse').weight, tableOf().weight)}`);
  },

  // Prints milliseconds: until the page is drawn, and for the slowest of some zooms in each direction.
  async speed(browser) {
    await browser.open(url);
    const times = [await browser.run(() => performance.getEntriesByType('navigation')[0].loadEventEnd)];
    for (const up of [0, 1]) {
      await go(browser, { up });
      times.push(await browser.run(async () => {
        let slowest = 0;
        const boxes = flameGraph.rows.flat().filter(({ box, width }) => box && width > 8).slice(1);
        for (const { box } of boxes.filter((_, i) => i % Math.ceil(boxes.length / 15) === 0)) {
          const start = performance.now();
          flameGraph.zoomTo(box);
          await new Promise((resolve) => window.addEventListener('hashchange', resolve, { once: true }));
          slowest = Math.max(slowest, performance.now() - start);
          await new Promise(requestAnimationFrame);
        }
        return slowest;
      }));
    }
    console.log(await browser.run(() => page.events[0].nodeCount), ...times.map(Math.round));
  },
};

withBrowser(name, folder, async (browser) => {
  await browser.open(url);
  await CHECKS[check](browser);
});
