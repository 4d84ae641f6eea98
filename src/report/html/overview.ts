import { counts, INCOMPLETE_NOTICE, installationFacts, nextAfterReport, number, REHEARSAL_NOTICE } from '../digest.ts';
import { type Dossier, headlineOf } from '../record.ts';
import { type Content, type Markup, markup, prose } from './markup.ts';

export function headline(dossier: Dossier): Markup {
  const { result, unended, gaps } = dossier;
  const { outcome, error } = result;
  const { title, verdict, scope } = headlineOf(dossier);
  return markup`<header>
<p class="muted">${title}${!unended && ` · exit ${result.exitCode}`}</p>
<h1 data-tone="${outcome}">${verdict}</h1>
${result.summary && markup`<p class="lead">${prose(result.summary)}</p>`}
${scope && markup`<p class="muted">${scope}</p>`}
${result.rehearsal && notice('rehearsal', 'This is a rehearsal.', REHEARSAL_NOTICE)}
${outcome === 'incomplete' && !unended && notice('incomplete', 'Not everything was seen.', INCOMPLETE_NOTICE)}
${gaps.length > 0 && notice('incomplete', 'The record is not whole.', gaps.join('\n'))}
${error && notice('error', prose(error.message), prose(error.remedy))}
</header>`;
}

/** The counts, the installation and what to type next. */
export function overview({ result, unended }: Dossier): Markup {
  const facts = installationFacts(result);
  const commands = nextAfterReport(result).map((command) => markup`<pre><code>${command}</code></pre>`);
  return markup`${!unended && markup`<div class="counts">${counts(result).map(countCard)}</div>`}
${facts.length > 0 && markup`<section aria-label="Installation">${factList(facts)}</section>`}
${commands.length > 0 && markup`<section id="next"><h2>Next</h2>${commands}</section>`}`;
}

export function factList(facts: [string, string][]): Markup {
  return markup`<dl>${facts.map(([name, value]) => markup`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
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
