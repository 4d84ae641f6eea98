import { gzipSync } from 'node:zlib';
import type { Result } from '../../common/result.ts';
import { nameOf } from '../../kube/object.ts';
import {
  APP_STATES,
  appStateOf,
  inOrder,
  number,
  OBJECT_STATES,
  objectStateOf,
  tally,
  visible,
  when,
} from '../digest.ts';
import { type InvocationRow, replacedLines, WRITES_NOTICE } from '../record.ts';
import { json, type Markup, markup } from './markup.ts';

/** Rows beyond this many bytes are compressed, or the record of a large fleet could not be attached to a ticket. */
const PLAIN_BYTES = 1_000_000;

export function appTable(result: Result): Markup {
  const rows = result.apps.map((app) => [appStateOf(result, app), app.name, app.reason]);
  const title = result.rehearsal ? 'Apps after a run' : 'Apps';
  return table(
    'apps',
    title,
    ['State', 'App', 'Reason'],
    inOrder(rows, APP_STATES, ([state]) => state),
  );
}

export function objectTable(result: Result): Markup {
  const rows = result.objects.map((it) => {
    const evidence = it.route ? `${it.evidence}\nNot synced: ${it.route}` : it.evidence;
    return [
      objectStateOf(result, it.state),
      nameOf(it.object),
      it.object.group,
      it.object.cluster,
      it.app ?? '',
      evidence,
    ];
  });
  const title = result.rehearsal ? 'Objects after a run' : 'Objects';
  const ordered = inOrder(rows, OBJECT_STATES, ([state]) => state);
  return table('objects', title, ['State', 'Object', 'API group', 'Cluster', 'App', 'Evidence'], ordered);
}

export function journalTable(invocations: InvocationRow[]): Markup {
  const rows = invocations.flatMap(({ title, writes }) =>
    writes.map(({ outcome, at, step, command, replaced }) => {
      return [outcome, `${title}: ${step}\n${when(at)}`, command, replacedLines(replaced).join('\n')];
    }),
  );
  return table('writes', 'Writes', ['Outcome', 'When', 'Command', 'What it replaced'], rows, WRITES_NOTICE);
}

export function writeTable(writes: NonNullable<Result['writes']>): Markup {
  const rows = writes.map(({ step, command }) => [step, command]);
  return table('writes', 'Writes that a run would make', ['Step', 'Command'], rows);
}

/**
 * Renders an empty table and its rows as JSON, for the script to page through. The menu filters on the first column.
 */
function table(id: string, title: string, columns: [string, ...string[]], rows: string[][], notice?: string): Markup {
  const heading = markup`<h2>${title} <small>${number(rows.length)}</small></h2>`;
  if (rows.length === 0) return markup`<section id="${id}">${heading}<p class="muted">None.</p></section>`;
  const cells = rows.map((row) => row.map(visible));
  const facets = cells.map(([facet = '']) => facet);
  const options = tally(facets, [...new Set(facets)]).map(([facet, count]) => {
    return markup`<option value="${facet}">${facet} (${number(count)})</option>`;
  });
  const [facet] = columns;
  return markup`<section id="${id}" class="listing">
<div class="controls">${heading}
<input type="search" placeholder="Filter by text" aria-label="Filter ${id} by text">
<select aria-label="${facet} of ${id}"><option value="">Every ${facet.toLowerCase()}</option>${options}</select></div>
${notice && markup`<p class="muted">${notice}</p>`}
<noscript><p class="muted">This table needs JavaScript.</p></noscript>
<div class="scroll"><table><thead><tr>${columns.map((name) => markup`<th scope="col">${name}</th>`)}</tr></thead>
<tbody></tbody></table></div>
<div class="controls"><output class="muted"></output>
<button type="button">Previous</button><button type="button">Next</button></div>
${dataOf(cells)}
</section>`;
}

function dataOf(cells: string[][]): Markup {
  const plain = json(cells);
  if (plain.source.length <= PLAIN_BYTES) return markup`<script type="application/json">${plain}</script>`;
  return markup`<script type="application/gzip">${gzipSync(plain.source).toString('base64')}</script>`;
}
