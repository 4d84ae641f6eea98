import { createHash } from 'node:crypto';
import { SIDE_EFFECTS_TITLE } from '../digest.ts';
import { type Dossier, headlineOf } from '../record.ts';
import { findings, sideEffects } from './findings.ts';
import { Markup, markup } from './markup.ts';
import { headline, overview } from './overview.ts';
import { acceptedSection, freezeSection, recordSection } from './record.ts';
import { SCRIPT } from './script.ts';
import { STYLES } from './styles.ts';
import { appTable, journalTable, objectTable, writeTable } from './tables.ts';
import { timeline } from './timeline.ts';

/** One page that needs no other file and may load none. */
export function renderHtml(dossier: Dossier): string {
  const { result, invocations, unended } = dossier;
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(SCRIPT)}`,
    `style-src ${hashOf(STYLES)}`,
    "base-uri 'none'",
    "form-action 'none'",
  ];
  const { title, verdict } = headlineOf(dossier);
  const [hasRecord, hasSideEffects] = [invocations.length > 0, dossier.sideEffects.length > 0];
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
${hasSideEffects && markup`<a href="#side-effects" class="badge" data-tone="warning">${SIDE_EFFECTS_TITLE}</a>`}
${hasRecord && markup`<a href="#record">Record</a>`}
<a href="#findings">Findings</a>
<a href="#timeline">Timeline</a>
${(hasRecord || result.writes) && markup`<a href="#writes">Writes</a>`}
${!unended && markup`<a href="#apps">Apps</a> <a href="#objects">Objects</a>`}
${result.rehearsal && markup`<span class="badge" data-tone="rehearsal">rehearsal</span>`}
</nav>
<main>
${headline(dossier)}
${hasSideEffects && sideEffects(dossier.sideEffects)}
${overview(dossier)}
${hasRecord && recordSection(dossier)}
${freezeSection(dossier)}
${acceptedSection(dossier)}
${findings(result.findings.filter(({ sideEffect }) => !sideEffect))}
${timeline(dossier)}
${hasRecord ? journalTable(invocations) : result.writes && writeTable(result.writes)}
${!unended && [appTable(result), objectTable(result)]}
</main>
<script>${new Markup(SCRIPT)}</script>
</body>
</html>
`.source;
}

function hashOf(source: string): string {
  return `'sha256-${createHash('sha256').update(source).digest('base64')}'`;
}
