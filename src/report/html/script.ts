/** Runs in the browser: filters and pages each table. Cluster text reaches the page through `textContent` alone. */
export const SCRIPT = String.raw`
'use strict';
const PAGE = 25;
const number = (value) => value.toLocaleString('en-US');

function rowOf([facet, ...rest]) {
  const row = document.createElement('tr');
  const badge = row.insertCell().appendChild(document.createElement('span'));
  badge.className = 'badge';
  badge.dataset.tone = facet;
  badge.textContent = facet;
  for (const text of rest) row.insertCell().textContent = text;
  return row;
}

for (const section of document.querySelectorAll('.listing')) {
  const rows = JSON.parse(section.querySelector('script').textContent);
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
    body.replaceChildren(...page.map(rowOf));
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
}
`;
