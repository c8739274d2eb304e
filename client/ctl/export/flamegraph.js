// Zoom and search. Names are only ever read and written as text.
'use strict';
const WIDTH = 1200, MARGIN = 10, CHARACTER = 7.3;
const svg = document.documentElement, details = document.getElementById('details');
const frames = Array.from(document.getElementById('frames').children, group => {
  const [title, box, label] = group.children, text = title.textContent;
  const start = Number(group.dataset.start), y = Number(box.getAttribute('y'));
  return {group, box, label, text, start, y, end: start + Number(group.dataset.weight),
          name: text.slice(0, text.lastIndexOf(' ('))};
});
const root = frames[0];

function add(parent, namespace, tag, attributes) {
  const element = parent.appendChild(document.createElementNS('http://www.w3.org/' + namespace, tag));
  for (const name in attributes)
    element.setAttribute(name, attributes[name]);
  return element;
}

// The controls are made here, so that a viewer that runs no script shows none.
const bar = add(svg, '2000/svg', 'foreignObject', {x: MARGIN, y: 28, width: WIDTH - 2 * MARGIN, height: 26});
const input = add(bar, '1999/xhtml', 'input',
                  {id: 'search', size: 50, placeholder: 'Search, with a regular expression (/)'});
const reset = add(bar, '1999/xhtml', 'button', {id: 'reset', style: 'margin:0 8px'});
const matched = add(bar, '1999/xhtml', 'span', {id: 'matched', style: 'font:12px monospace'});
reset.textContent = 'Reset zoom (Esc)';

function zoom(top) {
  const scale = (WIDTH - 2 * MARGIN) / (top.end - top.start);
  for (const frame of frames) {
    const start = Math.max(frame.start, top.start), width = (Math.min(frame.end, top.end) - start) * scale;
    frame.group.classList.toggle('hidden', width <= 0);
    frame.group.classList.toggle('caller', frame.y > top.y);
    if (width <= 0)
      continue;
    const x = MARGIN + (start - top.start) * scale, columns = Math.floor((width - 6) / CHARACTER);
    frame.box.setAttribute('x', x);
    frame.box.setAttribute('width', width);
    frame.label.setAttribute('x', x + 3);
    frame.label.textContent = frame.name.length <= columns ? frame.name
      : columns > 3 ? frame.name.slice(0, columns - 1) + '…' : '';
  }
}

// A match above another match is counted once.
function search(text) {
  let matches = name => name.includes(text), weight = 0, end = 0;
  try {
    const pattern = new RegExp(text);
    matches = name => pattern.test(name);
  } catch (error) {
    // What is no regular expression, such as "operator(", is sought as it is.
  }
  const found = frames.filter(frame => frame.group.classList.toggle('match', text !== '' && frame !== root && matches(frame.name)));
  for (const frame of found.sort((a, b) => a.start - b.start)) {
    weight += Math.max(0, frame.end - Math.max(frame.start, end));
    end = Math.max(end, frame.end);
  }
  matched.textContent = text ? 'Matched: ' + (100 * weight / root.end).toFixed(2) + '%' : '';
}

for (const frame of frames) {
  frame.group.onclick = () => zoom(frame);
  frame.group.onmouseenter = () => details.textContent = frame.text;
}
input.oninput = () => search(input.value);
reset.onclick = () => zoom(root);
document.onkeydown = event => {
  if (event.key === 'Escape') {
    zoom(root);
  } else if (event.key === '/' && event.target !== input) {
    event.preventDefault();
    input.focus();
  }
};
