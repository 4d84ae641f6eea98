import { entryOf } from '../../../steps/catalogue.ts';
import type { Finding } from '../../findings/finding.ts';
import { isListed, number, placeOf, subjectsOf, type FindingGroup } from '../wording.ts';
import { markup, prose, type Content, type Markup } from './markup.ts';

const FINDINGS_IN_VIEW = 5;
const RELATED_IN_VIEW = 6;

/** It lists every finding, readable without script. A long group is folded, which also saves the browser its layout. */
export function findingGroup({ code, severity, findings, accepted, fix }: FindingGroup, unfolded = false): Markup {
  const items = findings.map((finding) => findingItem(finding, !fix));
  const open = unfolded || (findings.some(isListed) && accepted < findings.length);
  return markup`<details class="group" data-tone="${severity}"${open && ' open'}>
<summary><span class="badge">${severity}</span> <code>${code}</code> ${entryOf(code)?.title}
<small>${accepted > 0 && accepted < findings.length && `${number(accepted)} of `}${number(findings.length)}${accepted > 0 && ' accepted'}</small></summary>
${folded(items, FINDINGS_IN_VIEW)}${fix && fixLine(fix)}</details>`;
}

function findingItem(finding: Finding, withFix: boolean): Markup {
  const { related = [], commands = [] } = finding;
  const names = related.map((ref) => markup`<code>${placeOf(ref)}</code> `);
  return markup`<article>
<p class="subject">${subjectsOf(finding).map((subject) => markup`<code>${subject}</code> `)}
${finding.accepted && markup`<span class="badge" data-tone="accepted">accepted</span>`}</p>
<p class="message">${prose(finding.message)}</p>
${names.length > 0 && markup`<div class="related">Related: ${folded(names, RELATED_IN_VIEW)}</div>`}
${withFix && finding.fix && fixLine(finding.fix)}
${commands.map((command) => markup`<pre><code>${command}</code></pre>`)}</article>`;
}

function fixLine(fix: string): Markup {
  return markup`<p class="message"><b>Fix:</b> ${prose(fix)}</p>`;
}

function folded(items: Markup[], inView: number): Content {
  const rest = items.slice(inView);
  const fold = markup`<details class="more"><summary>${number(rest.length)} more</summary>${rest}</details>`;
  return [items.slice(0, inView), rest.length > 0 && fold];
}
