// Saves every view of a page, wide and narrow, light and dark; or only the states that are given.
//   node screenshots.js chromium|firefox PAGE FOLDER [STATE]...
'use strict';
const fs = require('fs');
const { pathToFileURL } = require('url');
const { withBrowser } = require('./browsers');

const [name, file, folder, ...given] = process.argv.slice(2);

withBrowser(name, `${folder}/browser`, async (browser) => {
  await browser.open(pathToFileURL(file).href);
  const states = given.length ? given
    : await browser.run(() => Array.from(document.querySelectorAll('nav a'), (tab) => tab.hash.slice(1)));
  for (const width of [1280, 640]) {
    for (const scheme of ['light', 'dark']) {
      await browser.look(width, 800, scheme);
      for (const [number, state] of states.entries()) {
        await browser.run((hash) => { location.hash = hash; }, state);
        fs.writeFileSync(`${folder}/${number + 1}-${width}-${scheme}.png`, await browser.screenshot());
      }
    }
  }
});
