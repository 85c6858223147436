// Headless Chromium, over a pipe, and Firefox, over Marionette, behind one small interface.
'use strict';
const assert = require('assert');
const { spawn } = require('child_process');
const fs = require('fs');
const net = require('net');

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function waitUntil(what, isSo) {
  for (const end = Date.now() + 120000; !(await isSo()); await pause(50)) {
    assert(Date.now() < end, `gave up waiting for ${what}`);
  }
}

class Browser {
  constructor() {
    this.replies = new Map();
    this.troubles = []; // requests, and errors of the page's
  }

  expectReply(write) {
    const id = this.replies.size + 1;
    const reply = new Promise((resolve) => this.replies.set(id, resolve));
    write(id);
    return reply;
  }

  // Calls the function in the page, and returns its result once what it set off has been drawn.
  run(action, ...args) {
    return this.evaluate(`(async () => {
      const result = await (${action})(...${JSON.stringify(args)});
      do await new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve)));
      while (window.shownHash !== undefined && window.shownHash !== location.hash);
      return result;
    })()`);
  }

  async open(url) {
    await this.navigate('about:blank');
    await this.navigate(url);
    // A page learns of a new address in a task of its own, which may come after the next picture.
    await this.run(() => {
      window.shownHash = location.hash;
      window.addEventListener('hashchange', ({ newURL }) => { window.shownHash = new URL(newURL).hash; });
    });
  }

  click(x, y) {
    return this.drag(x, x, y);
  }

  close() {
    const ended = new Promise((resolve) => this.process.on('exit', resolve));
    this.process.kill();
    return ended;
  }
}

class Chromium extends Browser {
  async start(folder) {
    this.process = spawn('chromium', [
      '--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-sync',
      '--disable-background-networking', '--disable-component-update', '--remote-debugging-pipe',
      '--host-resolver-rules=MAP * ~NOTFOUND', `--user-data-dir=${folder}`,
      ...(process.getuid() === 0 ? ['--no-sandbox'] : []),
    ], { stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'] });
    let pending = '';
    this.process.stdio[4].setEncoding('utf8').on('data', (text) => {
      const messages = (pending + text).split('\0');
      pending = messages.pop();
      messages.map(JSON.parse).forEach((message) => this.receive(message));
    });
    const { targetId } = await this.send('Target.createTarget', { url: 'about:blank' });
    this.sessionId = (await this.send('Target.attachToTarget', { targetId, flatten: true })).sessionId;
    for (const domain of ['Runtime', 'Log', 'Network']) await this.send(`${domain}.enable`);
    await this.send('Emulation.setFocusEmulationEnabled', { enabled: true });
  }

  receive({ id, method, params, ...reply }) {
    if (id) this.replies.get(id)(reply);
    const isRequest = method === 'Network.requestWillBeSent' && params.type !== 'Document' &&
      !params.request.url.startsWith('data:');
    if (isRequest || ['Runtime.exceptionThrown', 'Log.entryAdded'].includes(method)) {
      this.troubles.push(JSON.stringify(params));
    }
  }

  async send(method, params = {}) {
    const reply = await this.expectReply((id) => (
      this.process.stdio[3].write(`${JSON.stringify({ id, method, params, sessionId: this.sessionId })}\0`)));
    assert(!reply.error, JSON.stringify(reply.error));
    return reply.result;
  }

  async evaluate(expression) {
    const reply = await this.send('Runtime.evaluate', { expression, returnByValue: true, awaitPromise: true });
    assert(!reply.exceptionDetails, JSON.stringify(reply.exceptionDetails));
    return reply.result.value;
  }

  async navigate(url) {
    await this.send('Page.navigate', { url });
    await waitUntil(url, () => this.evaluate(
      `document.readyState === 'complete' && location.protocol === '${url.split(':')[0]}:'`));
  }

  async drag(from, to, y) {
    for (const [type, x] of [['mouseMoved', from], ['mousePressed', from], ['mouseMoved', to], ['mouseReleased', to]]) {
      await this.send('Input.dispatchMouseEvent', { type, x, y, button: 'left', clickCount: 1 });
    }
    await this.run(() => {});
  }

  async press(key, withShift) {
    const text = key === 'Enter' ? '\r' : key;
    const event = { key, modifiers: withShift ? 8 : 0, text: text.length === 1 ? text : undefined };
    for (const type of ['keyDown', 'keyUp']) await this.send('Input.dispatchKeyEvent', { type, ...event });
    await this.run(() => {});
  }

  async look(width, height, scheme) {
    await this.send('Emulation.setDeviceMetricsOverride', { width, height, deviceScaleFactor: 1, mobile: false });
    await this.send('Emulation.setEmulatedMedia', { features: [{ name: 'prefers-color-scheme', value: scheme }] });
  }

  async screenshot() {
    return Buffer.from((await this.send('Page.captureScreenshot')).data, 'base64');
  }
}

const MARIONETTE_KEYS = {
  Shift: '\ue008', Enter: '\ue007', Escape: '\ue00c', ArrowLeft: '\ue012', ArrowUp: '\ue013',
  ArrowRight: '\ue014', ArrowDown: '\ue015',
};

class Firefox extends Browser {
  async start(folder) {
    fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(`${folder}/user.js`, 'user_pref("marionette.port", 0);\nuser_pref("network.dns.disabled", true);\n');
    this.process = spawn('firefox', ['--headless', '--marionette', '--no-remote', '--profile', folder],
      { stdio: 'ignore', env: { ...process.env, HOME: folder } });
    const portFile = `${folder}/MarionetteActivePort`;
    await waitUntil('Firefox', () => fs.existsSync(portFile) && fs.statSync(portFile).size);
    this.socket = net.connect(Number(fs.readFileSync(portFile, 'utf8')), '127.0.0.1').on('error', () => {});
    let pending = Buffer.alloc(0);
    this.socket.on('data', (bytes) => {
      pending = Buffer.concat([pending, bytes]);
      for (let colon; (colon = pending.indexOf(':')) > 0;) {
        const end = colon + 1 + Number(pending.subarray(0, colon).toString());
        if (end > pending.length) break;
        const message = JSON.parse(pending.subarray(colon + 1, end));
        pending = pending.subarray(end);
        if (Array.isArray(message)) this.replies.get(message[1])({ error: message[2], result: message[3] });
      }
    });
    await this.send('NewSession', { timeouts: { script: 600000 } });
  }

  async send(command, params) {
    const { error, result } = await this.expectReply((id) => {
      const message = JSON.stringify([0, id, `WebDriver:${command}`, params]);
      this.socket.write(`${Buffer.byteLength(message)}:${message}`);
    });
    assert(!error, JSON.stringify(error));
    return result;
  }

  async evaluate(expression) {
    return (await this.send('ExecuteScript', { script: `return ${expression};`, args: [] })).value;
  }

  // Marionette's scripts see the properties of the window, but not the page's constants.
  async navigate(url) {
    await this.send('Navigate', { url });
    await this.evaluate(`document.getElementById('profile') && document.body.append(Object.assign(
      document.createElement('script'), { text: \`Object.defineProperties(window, {
        page: { value: page }, flameGraph: { value: flameGraph }, context: { get: () => context } })\` }))`);
  }

  async act(type, actions) {
    await this.send('PerformActions', { actions: [{ type, id: type, actions }] });
    await this.run(() => {});
  }

  drag(from, to, y) {
    const move = (x) => ({ type: 'pointerMove', x: Math.round(x), y: Math.round(y) });
    return this.act('pointer', [move(from), { type: 'pointerDown', button: 0 }, move(to), { type: 'pointerUp', button: 0 }]);
  }

  press(key, withShift) {
    const keys = (withShift ? ['Shift', key] : [key]).map((name) => MARIONETTE_KEYS[name] || name);
    return this.act('key', ['keyDown', 'keyUp'].flatMap((type) => keys.map((value) => ({ type, value }))));
  }

  look(width, height) {
    return this.send('SetWindowRect', { width, height });
  }

  async screenshot() {
    return Buffer.from((await this.send('TakeScreenshot', { full: false, hash: false })).value, 'base64');
  }
}

// Calls `use` with a browser of that name, whose profile is in the folder, and ends the browser.
async function withBrowser(name, folder, use) {
  const browser = name === 'firefox' ? new Firefox() : new Chromium();
  try {
    await browser.start(folder);
    await browser.look(1280, 860, 'light');
    await use(browser);
    assert.deepStrictEqual(browser.troubles, []);
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
  } finally {
    await browser.close();
  }
}

module.exports = { withBrowser, waitUntil };
