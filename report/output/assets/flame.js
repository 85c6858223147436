// Zoom and search for the flame graph. Frames come depth first, and names are only ever text.
/* global parseSearch, judgeNames */
(() => {
  const graph = document.querySelector('.flame');
  const status = graph.querySelector('.status');
  const matches = graph.querySelector('.matches');
  const box = graph.querySelector('input');
  const hint = status.textContent;
  const frames = Array.from(graph.querySelector('.frames').children, (element, index) => ({
    element,
    index,
    x: parseFloat(element.getAttribute('x')),
    y: parseFloat(element.getAttribute('y')),
    width: parseFloat(element.getAttribute('width')),
    name: element.querySelector('text').textContent,
  }));
  const frameOf = new Map(frames.map((frame) => [frame.element, frame]));
  const frameAt = (event) => frameOf.get(event.target.closest('svg'));
  let focus = frames[0];

  function place(frame, x, width) {
    const { element } = frame;
    const pixels = (width * graph.clientWidth) / 100;
    element.style.display = pixels < 0.5 ? 'none' : '';
    if (pixels < 0.5) return;
    element.setAttribute('x', `${x}%`);
    element.setAttribute('width', `${width}%`);
    element.lastChild.style.display = pixels < 22 ? 'none' : '';
  }

  function zoom(target) {
    focus = target;
    if (!focus) return;
    const scale = 100 / focus.width;
    let top = focus.y;
    for (let i = focus.index - 1; i >= 0; i--) {
      const isCaller = frames[i].y < top;
      top = Math.min(top, frames[i].y);
      frames[i].element.classList.toggle('above', isCaller);
      place(frames[i], 0, isCaller ? 100 : 0);
    }
    let inside = true;
    for (const frame of frames.slice(focus.index)) {
      inside = inside && (frame === focus || frame.y > focus.y);
      frame.element.classList.remove('above');
      place(frame, (frame.x - focus.x) * scale, inside ? frame.width * scale : 0);
    }
  }

  function search() {
    const patterns = parseSearch(box.value, frames.map((frame) => frame.name));
    const { weight, whole, partial } = graph.querySelector('.frames').dataset;
    let percent = 0;
    let outerY = Infinity;
    for (const frame of frames) {
      const found = frame.index > 0 && judgeNames(patterns, [frame.name]);
      frame.element.classList.toggle('match', found);
      if (frame.y <= outerY) {
        outerY = found ? frame.y : Infinity;
        percent += found ? frame.width : 0;
      }
    }
    const share = `${partial === '1' ? 'at least ' : ''}${(percent * weight / whole || 0).toFixed(2)}%`;
    matches.textContent = patterns.length ? `Matched: ${share}` : '';
  }

  graph.addEventListener('click', (event) => frameAt(event) && zoom(frameAt(event)));
  graph.addEventListener('mouseover', (event) => {
    status.textContent = frameAt(event) ? frameAt(event).element.firstChild.textContent : hint;
  });
  box.addEventListener('input', search);
  window.addEventListener('resize', () => zoom(focus));
  window.addEventListener('keydown', (event) => {
    if (event.key === 'Escape') {
      box.value = '';
      search();
      zoom(frames[0]);
    } else if (event.key === '/' && event.target.localName !== 'input') {
      event.preventDefault();
      box.focus();
    }
  });
  zoom(focus);
})();
