import fc from 'fast-check';
import { marked } from 'marked';
import { describe, expect, it } from 'vitest';
import { dossierOf } from '../../src/report/dossier.ts';
import { renderMarkdown as render } from '../../src/report/markdown/ticket.ts';
import { CATALOGUE } from '../../steps/catalogue.ts';
import { finding, fleet, longHistory, ref, result, saying } from './fixtures.ts';

const CATALOGUED = Object.values(CATALOGUE);
const renderMarkdown = (shown, whole = false) => render(dossierOf(shown, shown.history), whole);
const htmlOf = (markdown: string) => marked.parse(markdown, { async: false });

/** The elements that a renderer makes, less inline code, which the escaping is free to add. */
const structureOf = (text: string) =>
  htmlOf(renderMarkdown(saying(text)))
    .match(/<[^>]*>/g)
    ?.filter((tag) => !/^<\/?code>$/.test(tag));

describe('the Markdown report', () => {
  it('gives the outcome, installation, counts, steps and next command', () => {
    const report = renderMarkdown(fleet(200));
    expect(report).toContain('**Outcome: Needs attention** (exit 2, ended in `sync`).');
    expect(report).toContain('| Argo CD | `v2.14.21` |');
    expect(report).toContain('| Objects | 4,000 | 2 orphan, 3,998 migrated |');
    expect(report).toMatch(/\| `sync` \| failed \| 12\.0 s \| `·+█+` \| 200 apps \|/);
    expect(report).toContain('## Next\n\n```sh\nargocd-retrack resume\n```');
    expect(report).not.toMatch(/rehearsal/i);
  });

  it('groups findings, blockers first, and says a shared fix once', () => {
    const report = renderMarkdown(fleet(200), true);
    expect(report.match(/^### .*/gm)).toEqual([
      '### `selector-breaks`: blocker (1)',
      '### `orphan`: warning (2)',
      '### `label-mentioned`: info (1)',
    ]);
    expect(report.match(/Delete it, or give it back/g)).toHaveLength(1);
    expect(report).toContain('Related: `Service/shop/web`, `Service/shop/api`');
    expect(report).toContain('  kubectl -n team-0099 delete configmap part-0');
    expect(report).toContain('`alerts.yaml:12`');
  });

  it('only counts information, without -v', () => {
    const report = renderMarkdown(fleet(200));
    expect(report).toContain('show: 1 `label-mentioned`.');
    expect(report).not.toContain('alerts.yaml');
  });

  it('sets the code in our messages as code', () => {
    const findings = CATALOGUED.map(({ fix, reason }) => finding({ fix, message: reason }));
    for (const one of findings) expect(htmlOf(renderMarkdown(result({ findings: [one] })))).not.toContain('`');
    expect(htmlOf(renderMarkdown(result({ summary: 'Use `a <b>`.' })))).toContain('Use <code>a &lt;b&gt;</code>.');
  });

  it('draws the steps on working time, without the pauses between them', () => {
    const at = (second) => new Date(second * 1000).toISOString();
    const steps = ['stamp', 'flip', 'review'].map((name, index) => {
      return { name, status: 'done', seconds: 10, startedAt: at(index * 1000) };
    });
    expect(renderMarkdown(result({ steps })).match(/[·█]{30}/g)).toEqual([
      '██████████····················',
      '··········██████████··········',
      '····················██████████',
    ]);
  });

  it('fits a ticket with 200,000 writes in 50 invocations, and shows the flip', () => {
    const report = renderMarkdown({ ...fleet(5000), history: longHistory(50, 4000) });
    expect(report.length).toBeLessThanOrEqual(30_000);
    expect(report).toContain('## Writes (200,001)');
    expect(report).toContain('`data.application.resourceTrackingMethod: label`');
  });

  it('keeps fixes that differ, and puts accepted findings last', () => {
    const findings = [finding({ fix: 'Edit A', accepted: true }), finding({ fix: 'Edit B' })];
    expect(renderMarkdown(result({ findings }))).toMatch(/\(2, 1 accepted\).*Edit B.*\(accepted\).*Edit A/s);
  });

  it('lists only the apps and objects that need attention', () => {
    const report = renderMarkdown(fleet(200));
    expect(report).toContain('| `argocd/team-0099` | held |');
    expect(report).toContain('| `ConfigMap/team-0199/part-0` | `argocd/team-0199` | orphan |');
    expect(report).not.toContain('team-0001');
    expect(renderMarkdown(result())).not.toContain('attention');
  });

  it('says first that it is a rehearsal', () => {
    const [title, , notice] = renderMarkdown(result({ rehearsal: true })).split('\n');
    expect(title).toContain('(rehearsal)');
    expect(notice).toContain('Nothing was written to any cluster');
  });

  it('gives an error with its remedy', () => {
    const report = renderMarkdown(result({ outcome: 'error', error: { message: 'Logged out', remedy: 'Log in' } }));
    expect(report).toContain('**Error:** Logged out\n\n**Remedy:** Log in');
  });

  it('caps long lists with a count', () => {
    expect(renderMarkdown(fleet(5000)).match(/_30 more in/g)).toHaveLength(3);
  });

  it('fits a ticket with 5,000 apps and 50 kinds of finding, and names every kind', () => {
    const findings = Array.from({ length: 5000 }, (_, index) => finding({ code: `code-${index % 50}` }));
    const report = renderMarkdown({ ...fleet(5000), findings });
    expect(report.length).toBeLessThanOrEqual(30_000);
    expect(report.match(/^### /gm)).toHaveLength(50);
  });

  it('never cuts or escapes a value to paste', () => {
    const value = `configs: {cm: {key: '${'x'.repeat(600)}'}}`;
    expect(renderMarkdown(result({ summary: `Set \`${value}\`.` }))).toContain(`\`${value}\``);
  });

  it('leaves out a long command rather than cut it', () => {
    const report = renderMarkdown(result({ next: [`kubectl delete ${'x'.repeat(5000)}`] }));
    expect(report).toContain('too long');
    expect(report).not.toContain('kubectl');
  });
});

describe('text from the cluster in Markdown', () => {
  const plain = structureOf('plain');
  const samples = [
    '</script><img src=x onerror=alert(1)>',
    '[a](b) ![a](b) **b** _i_ ~~s~~ &amp; <!--',
    'a | b \\| c \\\\| `d|e`',
    'a\n\n# heading\n- item\r\n---\n    code',
    '```\n<b>\n````\n~~~',
    'https://example.com www.example.com me@example.com',
    '1. [x] `',
  ];

  it.each(samples)('adds no element: %j', (text) => {
    expect(structureOf(text)).toEqual(plain);
  });

  it('adds no element in any mixture', () => {
    const pieces = fc.constantFrom(...'`|\\*_[]()<>#!@&~:.- \n\r\tx', '```', '<b>', 'http://a.example', 'www.');
    const texts = fc.array(pieces, { maxLength: 12 }).map((parts) => `${parts.join('')}x`);
    fc.assert(
      fc.property(texts, (text) => void expect(structureOf(text)).toEqual(plain)),
      { seed: 1, numRuns: 500 },
    );
  });

  it('reads as it was written', () => {
    const objects = [{ object: ref('Service', 'web'), state: 'orphan', evidence: '*a* | <b> `c` \\ &amp;' }];
    const html = htmlOf(renderMarkdown(result({ objects })));
    expect(html).toContain('*a* | &lt;b&gt; `c` \\ &amp;amp;');
  });

  it('sets mentions and references as code', () => {
    expect(renderMarkdown(result({ summary: 'Ask @ops, see #12 :tada:' }))).toContain('Ask `@ops`, see `#12` `:tada`:');
  });

  it('spells out control and bidi characters', () => {
    const report = renderMarkdown(saying('a\u202eb\u001b[2J\u0000\u2028'));
    expect(report.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}\p{Zl}]/u);
    expect(report).toContain('a\\u{202e}b\\u{1b}[2J');
  });
});
