// Works a page or a flame graph of krep's in headless Chromium, as a user would, over a pipe.
//   node page_driver.js html|svg FILE PROFILE_DIR        for a recording of stages and odd_names
'use strict';
const assert = require('assert');
const { spawn } = require('child_process');
const { pathToFileURL } = require('url');

const [kind, file, profileDir] = process.argv.slice(2);
const flags = [
  '--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-sync',
  '--disable-background-networking', '--disable-component-update', '--remote-debugging-pipe',
  '--window-size=1280,900', `--user-data-dir=${profileDir}`,
  ...(process.getuid() === 0 ? ['--no-sandbox'] : []),
];
const browser = spawn('chromium', flags, { stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'] });
const replies = new Map();
const events = [];
let pending = '';
let sessionId;

browser.stdio[4].setEncoding('utf8').on('data', (text) => {
  const messages = (pending + text).split('\0');
  pending = messages.pop();
  for (const message of messages.map(JSON.parse)) {
    if (message.id) replies.get(message.id)(message);
    else events.push(message);
  }
});

async function send(method, params = {}) {
  const id = replies.size + 1;
  browser.stdio[3].write(`${JSON.stringify({ id, method, params, sessionId })}\0`);
  const reply = await new Promise((resolve) => replies.set(id, resolve));
  assert.ifError(reply.error);
  return reply.result;
}

async function evaluate(expression) {
  const reply = await send('Runtime.evaluate', { expression, returnByValue: true });
  assert.ifError(reply.exceptionDetails?.exception.description);
  return reply.result.value;
}

async function waitFor(expression) {
  for (const end = Date.now() + 60000; !(await evaluate(expression)); ) {
    assert(Date.now() < end, `gave up waiting for ${expression}`);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}

const withText = (selector, text) =>
  `[...document.querySelectorAll('${selector}')].find((it) => it.textContent === '${text}')`;
const frame = (name) => `${withText('.frames text', name)}.previousSibling`;
const widthOf = (name) => evaluate(`${frame(name)}.getBoundingClientRect().width`);
const textOf = (selector) => evaluate(`document.querySelector('${selector}').textContent`);

async function click(element) {
  const { x, y } = await evaluate(`${element}.scrollIntoView({ block: 'center' });
    ${element}.getBoundingClientRect().toJSON()`);
  for (const type of ['mouseMoved', 'mousePressed', 'mouseReleased']) {
    await send('Input.dispatchMouseEvent', { type, x: x + 5, y: y + 5, button: 'left', clickCount: 1 });
  }
}

async function workFlameGraph() {
  const whole = await widthOf('all');
  const parse = await widthOf('parse');
  assert(whole > 1000 && parse > 50 && parse < whole / 2, `widths ${whole} and ${parse}`);
  await click(frame('encode'));
  assert(Math.abs((await widthOf('encode')) - whole) < 2, 'a click zooms in');
  assert.strictEqual(await widthOf('parse'), 0);
  assert.match(await textOf('.status'), /^encode: [0-9.]+%/);
  await send('Input.dispatchKeyEvent', { type: 'keyDown', key: 'Escape' });
  assert(Math.abs((await widthOf('parse')) - parse) < 1, 'Esc zooms out');
  await send('Input.dispatchKeyEvent', { type: 'keyDown', key: '/' });
  await send('Input.insertText', { text: '^parse$' });
  const matched = parseFloat((await textOf('.matches')).split(' ')[1]);
  assert(Math.abs(matched - (100 * parse) / whole) < 0.5, `matched ${matched}%`);
}

async function workTable() {
  const shown = `[...document.querySelectorAll('#functions tbody tr')].filter((row) => !row.hidden)`;
  await click(withText('#functions th', 'Total'));
  const totals = await evaluate(`${shown}.map((row) => parseFloat(row.cells[1].textContent))`);
  assert.deepStrictEqual(totals, [...totals].sort((a, b) => b - a));
  await click(`document.querySelector('#filter')`);
  await send('Input.insertText', { text: 'encode' });
  assert.strictEqual(await evaluate(`${shown}.length`), 1);
  await click(withText('#functions a', '[.] encode'));
  await waitFor(`document.querySelector('details:target')?.open`);
  assert.match(await textOf('details:target .code'), /mul|madd/);
  assert.match(await textOf('details:target .code'), /value = value \* value/);
  await click(`${shown}[0].querySelector('.name')`);
  await click(`${shown}[0].querySelector('.find')`);
  assert.strictEqual(await textOf('.match text'), 'encode');
}

async function main() {
  const { targetId } = await send('Target.createTarget', { url: 'about:blank' });
  ({ sessionId } = await send('Target.attachToTarget', { targetId, flatten: true }));
  for (const domain of ['Runtime', 'Log', 'Network']) await send(`${domain}.enable`);
  const url = pathToFileURL(file).href;
  await send('Page.navigate', { url });
  await waitFor(`location.protocol === 'file:' && document.readyState === 'complete'`);
  await workFlameGraph();
  if (kind === 'html') await workTable();
  assert(await evaluate(`document.documentElement.textContent.includes('</script><img src=x')`));
  assert.strictEqual(await evaluate(`document.querySelectorAll('img').length`), 0);
  const troubles = events.filter(({ method, params }) =>
    ['Runtime.exceptionThrown', 'Log.entryAdded'].includes(method) ||
    (method === 'Network.requestWillBeSent' && params.request.url !== url &&
      !params.request.url.startsWith('data:')));
  assert.deepStrictEqual(troubles.map(({ params }) => JSON.stringify(params)), []);
}

main()
  .catch((error) => {
    console.error(error);
    process.exitCode = 1;
  })
  .finally(() => browser.kill());
