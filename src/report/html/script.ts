import { CODE_IN_PROSE } from '../wording.ts';

/** Runs in the browser: filters and pages each table. Cluster text reaches the page as text nodes alone. */
export const SCRIPT = String.raw`
'use strict';
const PAGE = 25;
const number = (value) => value.toLocaleString('en-US');

function rowOf([facet, ...rest], endsInProse) {
  const row = document.createElement('tr');
  const badge = row.insertCell().appendChild(document.createElement('span'));
  badge.className = 'badge';
  badge.dataset.tone = facet;
  badge.textContent = facet;
  rest.forEach((text, column) => {
    const parts = endsInProse && column === rest.length - 1 ? text.split(${CODE_IN_PROSE}) : [text];
    const code = (part) => Object.assign(document.createElement('code'), { textContent: part });
    row.insertCell().append(...parts.map((part, index) => (index % 2 ? code(part) : part)));
  });
  return row;
}

function unpacked(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip'))).json();
}

document.querySelectorAll('.listing').forEach(async (section) => {
  const { type, textContent } = section.querySelector('script');
  const rows = type === 'application/gzip' ? await unpacked(textContent) : JSON.parse(textContent);
  const [search, facet, status, body] = ['input', 'select', 'output', 'tbody'].map((tag) => section.querySelector(tag));
  const [previous, next] = section.querySelectorAll('button');
  const lowered = [];
  const textOf = (index) => (lowered[index] ??= rows[index].join('\n').toLowerCase());
  let matches = rows;
  let first = 0;

  const show = (from) => {
    first = from;
    const page = matches.slice(first, first + PAGE);
    const last = first + page.length;
    body.replaceChildren(...page.map((row) => rowOf(row, section.dataset.of === 'apps')));
    status.textContent = page.length
      ? number(first + 1) + '–' + number(last) + ' of ' + number(matches.length)
      : 'Nothing matches';
    previous.disabled = first === 0;
    next.disabled = last >= matches.length;
  };
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const wanted = facet.value;
    matches = rows.filter(
      (row, index) => (!wanted || row[0] === wanted) && words.every((word) => textOf(index).includes(word)),
    );
    show(0);
  };

  search.addEventListener('input', filter);
  facet.addEventListener('change', filter);
  previous.addEventListener('click', () => show(first - PAGE));
  next.addEventListener('click', () => show(first + PAGE));
  // Going back to the page restores the controls after this script has run.
  addEventListener('pageshow', filter);
  filter();
});
`;
