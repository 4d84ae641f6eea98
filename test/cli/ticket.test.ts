import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { findingLines, styleFor } from '../../src/cli/text.ts';
import { finding } from '../../steps/catalogue.ts';
import { selfManaged } from '../memory/self-managed.ts';
import { shop } from '../findings/sites.ts';
import { operatorAt } from './operator.ts';

const PLAIN = styleFor({}, false);

const METHOD = 'application.resourceTrackingMethod';
const RULE = 'resource.customizations.ignoreDifferences.all';

async function atHandover(site = selfManaged()) {
  const operator = operatorAt(site);
  const type = (line) => operator.type(`argocd-retrack ${line}`);
  return { site, type, stopped: await type('run --yes') };
}

/** Merges each commit that a run has stopped for, and goes on. */
async function migrated() {
  const { site, type, stopped } = await atHandover();
  let resumed = stopped;
  for (const { data } of stopped.handover) {
    site.merge(data);
    resumed = await type('resume --yes');
  }
  return { site, type, resumed };
}

describe('the handover', () => {
  it.each(['audit', 'rehearse', 'run --yes'])('has all three commits in the JSON and the text of %s', async (line) => {
    const { handover, closing } = await operatorAt(selfManaged()).type(`argocd-retrack ${line}`);

    expect(handover).toMatchObject([
      {
        method: 'annotation+label',
        ignored: 'label',
        data: { [METHOD]: 'annotation+label', [RULE]: expect.any(String) },
      },
      { method: 'annotation', ignored: 'label', data: { [METHOD]: 'annotation' } },
      { method: 'annotation', ignored: 'nothing', data: { [RULE]: null } },
    ]);
    for (const { text } of handover) expect(closing).toContain(`\n${text}`);
  });

  it('is absent where nobody owns argocd-cm, unless --handover asks for it', async () => {
    const operator = operatorAt(shop());

    expect((await operator.type('argocd-retrack audit')).handover).toBeUndefined();
    const { handover, next } = await operator.type('argocd-retrack audit --handover');
    expect([handover.length, next]).toEqual([3, ['run', 'rehearse'].map((one) => `argocd-retrack ${one} --handover`)]);
  });

  it('says to merge while it waits, and not to once it has stopped', async () => {
    const { stopped } = await atHandover();

    expect(stopped).toMatchObject({ exitCode: 2, stopReason: 'handover', next: ['argocd-retrack resume --yes'] });
    expect(stopped.said).toContain('Merge now');
    expect(stopped.said).toContain(stopped.handover[0].text);
    expect(stopped.closing).toContain('Do not merge it until a run is waiting again');
  });

  it('lists fewer commits as they arrive, and `status` shows the rule meanwhile', async () => {
    const { site, type, stopped } = await atHandover();
    site.merge(stopped.handover[0].data);

    expect((await type('resume --yes')).handover).toEqual(stopped.handover.slice(1));
    expect((await type('status')).findings.map(({ code }) => code)).toContain('ignore-rule-in');
    const elsewhere = await operatorAt(site).type('argocd-retrack status');
    expect(elsewhere).toMatchObject({ findings: [{ code: 'ignore-rule-in' }], next: ['argocd-retrack run'] });
  });

  it('goes through the owner for a rollback too', async () => {
    const { site, type, resumed } = await migrated();
    let back = await type('rollback --yes');
    expect([resumed.stopReason, resumed.handover ?? [], back.stopReason]).toEqual(['done', [], 'handover']);

    for (const { data } of back.handover) {
      site.merge(data);
      back = await type('rollback --yes');
    }

    expect([back.stopReason, site.method()]).toEqual(['done', 'label']);
    expect(back.closing).toMatch(/^Apps: 2 restored\nObjects: \d+ restored$/m);
  });
});

describe('the record', () => {
  it('does not call a write failed that was repeated and made', async () => {
    const { type } = await migrated();
    await type('report ticket.md');

    expect(readFileSync('ticket.md', 'utf8')).toMatch(/\| Writes \| \d+ made(, \d+ repeated)? \|/);
  });

  it('lists the steps in `status` in the order of the runbook', async () => {
    const { type } = await migrated();

    expect((await type('status')).said).toMatch(/preflight[^]*sync-scan[^]*review[^]*verify/);
  });
});

describe('a rehearsal', () => {
  it('leads to `run --plan`, at the terminal and in its report', async () => {
    const operator = operatorAt(selfManaged());
    const { closing, said, ...result } = await operator.type('argocd-retrack rehearse');
    writeFileSync('my plan.json', JSON.stringify(result));
    await operator.type("argocd-retrack report plan.md --from 'my plan.json'");

    expect(closing).toMatch(/-o json > FILE.*run --plan FILE/);
    expect(readFileSync('plan.md', 'utf8')).toContain("argocd-retrack run --plan 'my plan.json'");
  });

  it('gives the approver the options, the writes, the meaning of each finding, and the commits', async () => {
    const operator = operatorAt(selfManaged());
    const { closing, said, ...result } = await operator.type('argocd-retrack rehearse --settle 5s --sync canary');
    writeFileSync('plan.json', JSON.stringify(result));
    for (const file of ['plan.md', 'plan.html']) await operator.type(`argocd-retrack report ${file} --from plan.json`);
    const [markdown, html] = ['plan.md', 'plan.html'].map((file) => readFileSync(file, 'utf8'));

    for (const report of [markdown, html]) {
      expect(report).toContain('--to annotation --sync canary --settle 5s');
      expect(report).toMatch(/What this rehearsal cannot know[^]*Whether a sync will fail[^]*Nothing\. The run itself/);
    }
    for (const { text } of result.handover) expect(markdown).toContain(`\n${text}\n`);
    expect(html).toMatch(/Commit 1 of 3[^]*<pre><code>[^<]*jsonPointers:\n/);
    expect(markdown).toMatch(/\| `stamp` \| 3 \| `kubectl .* annotate /);
  });

  it('counts the refreshes, and shows them with -v', async () => {
    const operator = operatorAt(selfManaged());

    expect((await operator.type('argocd-retrack rehearse')).closing).not.toContain('refresh=');
    expect((await operator.type('argocd-retrack rehearse -v')).closing).toContain('refresh=');
  });
});

it('offers no fix for a blocker that is accepted', () => {
  const accepted = finding('selector-breaks', 'One.', { accepted: true });
  const open = finding('selector-breaks', 'Another.');

  expect(findingLines([accepted], PLAIN).join('\n')).not.toContain('Fix');
  expect(findingLines([accepted, open], PLAIN).join('\n')).toContain('Fix');
});
