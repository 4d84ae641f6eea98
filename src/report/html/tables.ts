import { gzipSync } from 'node:zlib';
import type { Cell, Listing, Table } from '../blocks.ts';
import type { Stretch, Timeline } from '../dossier.ts';
import { duration, hasRun, number, standingOf, tally, visible } from '../wording.ts';
import { json, markup, prose, type Content, type Markup } from './markup.ts';

/** Rows beyond this many bytes are compressed, or the record of a large fleet could not be attached to a ticket. */
const PLAIN_BYTES = 1_000_000;

/**
 * Renders an empty table and its rows as JSON, for the script to page through. The menu filters on the first column.
 */
export function listing({ columns, rows }: Listing, id: string): Markup {
  if (rows.length === 0) return markup`<p class="muted">None.</p>`;
  const cells = rows.map((row) => row.map(visible));
  const facets = cells.map(([facet = '']) => facet);
  const options = tally(facets, [...new Set(facets)]).map(([facet, count]) => {
    return markup`<option value="${facet}">${facet} (${number(count)})</option>`;
  });
  const [facet] = columns;
  return markup`<div class="listing" data-of="${id}">
<div class="controls">
<input type="search" placeholder="Filter by text" aria-label="Filter ${id} by text">
<select aria-label="${facet} of ${id}"><option value="">Every ${facet.toLowerCase()}</option>${options}</select></div>
<noscript><p class="muted">This table needs JavaScript.</p></noscript>
<div class="scroll"><table><thead><tr>${columns.map((name) => markup`<th scope="col">${name}</th>`)}</tr></thead>
<tbody></tbody></table></div>
<div class="controls"><output class="muted"></output>
<button type="button">Previous</button><button type="button">Next</button></div>
${dataOf(cells)}
</div>`;
}

function dataOf(cells: string[][]): Markup {
  const plain = json(cells);
  if (plain.source.length <= PLAIN_BYTES) return markup`<script type="application/json">${plain}</script>`;
  return markup`<script type="application/gzip">${gzipSync(plain.source).toString('base64')}</script>`;
}

export function htmlTable({ columns, rows }: Table): Markup {
  return markup`<div class="scroll"><table>
<thead><tr>${columns.map((name) => markup`<th scope="col">${name}</th>`)}</tr></thead>
<tbody>${rows.map((cells) => markup`<tr>${cells.map((one) => markup`<td>${cell(one)}</td>`)}</tr>`)}</tbody></table></div>`;
}

export function cell(value: Cell): Content {
  if (typeof value === 'string') return value;
  if (Array.isArray(value)) return value.map((one, index) => [index > 0 && ', ', cell(one)]);
  if ('code' in value) return markup`<code>${value.code}</code>`;
  return 'prose' in value
    ? prose(value.prose)
    : markup`<span class="badge" data-tone="${value.tone}">${value.badge}</span>`;
}

export function timeline({ steps }: Timeline, isTimed: boolean): Markup {
  const rows = steps.map(({ step, stretch }) => {
    const word = standingOf(step);
    const bar = stretch && markup`<rect ${extent(stretch)} y="50%" height="8" transform="translate(0 -4)" rx="2"/>`;
    return markup`<tr data-tone="${word}"><th scope="row"><code>${step.name}</code></th><td><span class="badge">${word}</span></td>
<td class="summary">${prose(step.summary)}</td><td class="span"><svg aria-hidden="true">${bar}</svg></td>
<td class="time">${isTimed && hasRun(step) && duration(step.seconds)}</td></tr>`;
  });
  return markup`<div class="scroll"><table>${rows}</table></div>`;
}

function extent({ start, end }: Stretch): Markup {
  const percent = (share: number): string => `${(100 * share).toFixed(2)}%`;
  return markup`x="${percent(start)}" width="${percent(end - start)}"`;
}
