// Sorting and filtering of the function table, and the links from it.
(() => {
  'use strict';
  const table = document.querySelector('#functions table');
  const rows = Array.from(table.tBodies[0].rows);

  table.tHead.addEventListener('click', ({ target: heading }) => {
    if (heading.localName !== 'th') return;
    const isNumber = heading.classList.contains('number');
    const before = heading.getAttribute('aria-sort');
    const descending = before ? before === 'ascending' : isNumber;
    for (const cell of heading.parentNode.cells) cell.removeAttribute('aria-sort');
    heading.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
    const text = (row) => row.cells[heading.cellIndex].textContent;
    // A cell without a value sorts below all others.
    const number = (row) => {
      const value = parseFloat(row.cells[heading.cellIndex].dataset.value ?? text(row));
      return Number.isNaN(value) ? -Number.MAX_VALUE : value;
    };
    const order = isNumber
      ? (a, b) => number(a) - number(b)
      : (a, b) => text(a).localeCompare(text(b));
    table.tBodies[0].append(...rows.sort((a, b) => (descending ? order(b, a) : order(a, b))));
  });

  document.querySelector('#filter').addEventListener('input', ({ target: box }) => {
    const wanted = box.value.toLowerCase();
    for (const row of rows) {
      const names = Array.from(row.querySelectorAll('.name'), (cell) => cell.textContent);
      row.hidden = !names.join(' ').toLowerCase().includes(wanted);
    }
  });

  table.addEventListener('click', ({ target: link }) => {
    if (link.classList.contains('find')) {
      const box = document.querySelector('.flame input');
      box.value = `"${link.dataset.name}"`;
      box.dispatchEvent(new Event('input'));
    } else if (link.localName === 'a') {
      document.querySelector(link.hash).open = true;
    }
  });

  // A listing opens at its hottest instruction.
  function showHottest(details) {
    const row = details.querySelector('.hottest');
    if (row && details.open) row.closest('.scroll').scrollTop = row.offsetTop - 200;
  }
  for (const details of document.querySelectorAll('#code details')) {
    details.addEventListener('toggle', () => showHottest(details));
    showHottest(details);
  }
})();
