import { groupFindings, number, when } from '../digest.ts';
import {
  type Dossier,
  FREEZES,
  freezeSentences,
  INVOCATION_COLUMNS,
  invocationCells,
  lengthOf,
  recordFacts,
} from '../record.ts';
import { findingGroup } from './findings.ts';
import { type Content, type Markup, markup, prose } from './markup.ts';
import { factList } from './overview.ts';

export function recordSection(dossier: Dossier): Markup {
  const rows = dossier.invocations.map((invocation) => {
    const { by, began, lasted, method, writes, exit, ending } = invocationCells(invocation);
    const title = markup`<span class="badge" data-tone="${invocation.tone}">${invocation.title}</span>`;
    return [title, by, began, lasted, method, writes, exit, prose(ending)];
  });
  return markup`<section id="record"><h2>The record</h2>
${factList(recordFacts(dossier))}${table(INVOCATION_COLUMNS, rows)}</section>`;
}

export function freezeSection(dossier: Dossier): Content {
  const sentences = freezeSentences(dossier).map(([name, value]) => markup`<p><b>${name}:</b> ${prose(value)}</p>`);
  const rows = (dossier.result.rehearsal ? [] : dossier.freezes).map((freeze) => {
    const { stopped, from, to } = freeze;
    const badge = markup`<span class="badge" data-tone="${stopped}">${FREEZES[stopped].name}</span>`;
    return [badge, when(from), to && when(to), lengthOf([freeze])];
  });
  if (sentences.length + rows.length === 0) return undefined;
  return markup`<section id="freeze"><h2>The freeze</h2>
${sentences}${rows.length > 0 && table(['Freeze', 'From', 'To', 'Length'], rows)}</section>`;
}

export function acceptedSection({ acceptedRules, accepted }: Dossier): Content {
  if (acceptedRules.length === 0) return undefined;
  const rows = acceptedRules.map(({ rule, invocation }) => [
    markup`<code>${rule}</code>`,
    invocation.title,
    invocation.by,
  ]);
  return markup`<section id="accepted"><h2>What was accepted <small>${number(accepted.length)}</small></h2>
${table(['Rule', 'First in', 'By'], rows)}${groupFindings(accepted).map((group) => findingGroup(group, true))}</section>`;
}

function table(columns: string[], rows: Content[][]): Markup {
  return markup`<div class="scroll"><table>
<thead><tr>${columns.map((name) => markup`<th scope="col">${name}</th>`)}</tr></thead>
<tbody>${rows.map((cells) => markup`<tr>${cells.map((cell) => markup`<td>${cell}</td>`)}</tr>`)}</tbody></table></div>`;
}
