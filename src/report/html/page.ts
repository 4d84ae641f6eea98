import { createHash } from 'node:crypto';
import type { Block, Section } from '../blocks.ts';
import { headlineOf, type Dossier } from '../dossier.ts';
import { sectionsOf } from '../sections.ts';
import { groupFindings, INCOMPLETE_NOTICE, number, REHEARSAL_NOTICE, type counts } from '../wording.ts';
import { findingGroup } from './findings.ts';
import { markup, Markup, prose, type Content } from './markup.ts';
import { SCRIPT } from './script.ts';
import { STYLES } from './styles.ts';
import { cell, htmlTable, listing, timeline } from './tables.ts';

/** One page that needs no other file and may load none. */
export function renderHtml(dossier: Dossier): string {
  const sections = sectionsOf(dossier);
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(SCRIPT)}`,
    `style-src ${hashOf(STYLES)}`,
    "base-uri 'none'",
    "form-action 'none'",
  ];
  const { title, verdict } = headlineOf(dossier);
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${new Markup(policy.join('; '))}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}: ${verdict}</title>
<style>${new Markup(STYLES)}</style>
</head>
<body>
<nav aria-label="Sections">
<b>argocd-retrack</b>
${sections.map(({ id, title: name, isUrgent }) => markup`<a href="#${id}"${isUrgent && markup` class="badge" data-tone="warning"`}>${name}</a> `)}
${dossier.result.rehearsal && markup`<span class="badge" data-tone="rehearsal">rehearsal</span>`}
</nav>
<main>
${headline(dossier)}
${sections.map(section)}
</main>
<script>${new Markup(SCRIPT)}</script>
</body>
</html>
`.source;
}

function section({ id, title, remark, isUrgent, blocks }: Section): Content {
  const body = blocks.map((block) => print(block, id));
  // The counts are cards of their own.
  if (blocks.every(({ is }) => is === 'counts')) return body;
  return markup`<section id="${id}"${isUrgent && markup` data-tone="warning"`}><h2>${title} <small>${remark}</small></h2>
${body}</section>`;
}

function print(block: Block, id: string): Markup | Content[] {
  switch (block.is) {
    case 'paragraph':
      return markup`<p>${block.lead && markup`<b>${block.lead}</b> `}${prose(block.prose)}</p>`;
    case 'facts':
      return markup`<dl>${block.facts.map(([name, value]) => markup`<div><dt>${name}</dt><dd>${cell(value)}</dd></div>`)}</dl>`;
    case 'counts':
      return markup`<div id="${id}" class="counts">${block.counts.map(countCard)}</div>`;
    case 'commands':
      return block.commands.map((command) => markup`<pre><code>${command}</code></pre>`);
    case 'verbatim':
      return markup`<pre><code>${block.text}</code></pre>`;
    case 'findings':
      if (block.findings.length === 0) return markup`<p class="muted">None.</p>`;
      return groupFindings(block.findings).map((group) => findingGroup(group, block.unfolded));
    case 'timelines':
      return block.timelines.map(({ title, ...one }) => [
        title && markup`<h3>${title}</h3>`,
        timeline(one, block.isTimed),
      ]);
    case 'table':
      return htmlTable(block);
    case 'listing':
      return listing(block, id);
  }
}

function hashOf(source: string): string {
  return `'sha256-${createHash('sha256').update(source).digest('base64')}'`;
}

function headline(dossier: Dossier): Markup {
  const { result, unended, gaps } = dossier;
  const { outcome, error } = result;
  const { title, verdict, scope } = headlineOf(dossier);
  return markup`<header>
<p class="muted">${title}${!unended && !dossier.standing && ` · exit ${result.exitCode}`}</p>
<h1 data-tone="${outcome}">${verdict}</h1>
${result.summary && markup`<p class="lead">${prose(result.summary)}</p>`}
${scope && markup`<p class="muted">${scope}</p>`}
${result.rehearsal && notice('rehearsal', 'This is a rehearsal.', REHEARSAL_NOTICE)}
${outcome === 'incomplete' && !unended && notice('incomplete', 'Not everything was seen.', INCOMPLETE_NOTICE)}
${gaps.length > 0 && notice('incomplete', 'The record is not whole.', gaps.join('\n'))}
${error && notice('error', prose(error.message), prose(error.remedy))}
</header>`;
}

function notice(tone: string, title: Content, detail: Content): Markup {
  return markup`<p class="notice" data-tone="${tone}"><b>${title}</b><br>${detail}</p>`;
}

function countCard({ title, total, parts, isForetold }: ReturnType<typeof counts>[number]): Markup {
  // Each part has a minimum width, so that one orphan among 100,000 objects still shows.
  const weights = parts.map(([, count]) => Math.max(count / total, 0.012));
  const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);
  const percent = (weight: number) => `${((100 * weight) / sum(weights)).toFixed(2)}%`;
  const segments = parts.map(([state], index) => {
    const [x, width] = [percent(sum(weights.slice(0, index))), percent(weights[index] ?? 0)];
    return markup`<rect data-tone="${state}" x="${x}" width="${width}" height="100%"/>`;
  });
  const badges = parts.map(
    ([state, n]) => markup`<span class="badge" data-tone="${state}">${number(n)} ${state}</span> `,
  );
  return markup`<section${isForetold && markup` class="foretold"`}><h2>${title} <big>${number(total)}</big></h2>
<svg class="bar" aria-hidden="true">${segments}</svg><p>${badges}</p></section>`;
}
