import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { findingLines } from '../../src/cli/text.ts';
import { commit } from '../../src/demo/builder.ts';
import { finding } from '../../src/findings/catalogue.ts';
import { argoChart, selfManaged } from '../findings/installation-sites.ts';
import { operatorAt } from './operator.ts';

const PLAIN = { bad: String, warn: String, good: String, dim: String, bold: String, whole: false };

async function atHandover(site = selfManaged()) {
  const operator = operatorAt(site);
  const type = (line) => operator.type(`argocd-retrack ${line}`);
  return { site, type, stopped: await type('run --yes') };
}

async function migrated() {
  const { site, type } = await atHandover();
  commit(site.argo, 'argo', () => argoChart('annotation'));
  return { site, type, resumed: await type('resume --yes') };
}

describe('the handover', () => {
  it('ends with what to commit, although the gate has said it', async () => {
    const { stopped } = await atHandover();

    expect(stopped.said).toContain('the Helm value');
    expect(stopped.closing).toMatch(/app-held[^]*commit-restarts-argocd[^]*the Helm value/);
    expect(stopped.closing).toContain('make that change now');
  });

  it('says before `resume` asks that lifting the hold lets the commit be deployed', async () => {
    const { site, type, resumed } = await migrated();
    await type('rollback --yes');
    commit(site.argo, 'argo', () => argoChart('label'));

    for (const { said } of [resumed, await type('rollback --yes')]) {
      expect(said).toMatch(/lifts the hold on argocd\/argo.*auto-sync then deploys/);
    }
  });

  it('counts the objects of a rollback as restored once they are', async () => {
    const { type } = await migrated();

    const { stopReason, closing } = await type('rollback --yes');

    expect(stopReason).toBe('handover');
    expect(closing).toMatch(/^Apps: 1 held, 1 restored\nObjects: \d+ restored$/m);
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

    expect((await type('status')).said).toMatch(/preflight[^]*sync-scan[^]*thaw[^]*verify/);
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

  it('gives the approver the options, the writes, the meaning of each finding, and the value to commit', async () => {
    const operator = operatorAt(selfManaged());
    const { closing, said, ...result } = await operator.type('argocd-retrack rehearse --max-freeze 5m --sync canary');
    writeFileSync('plan.json', JSON.stringify(result));
    for (const file of ['plan.md', 'plan.html']) await operator.type(`argocd-retrack report ${file} --from plan.json`);
    const [markdown, html] = ['plan.md', 'plan.html'].map((file) => readFileSync(file, 'utf8'));

    for (const report of [markdown, html]) {
      expect(report).toContain('--to annotation --sync canary --max-freeze 5m');
      expect(report).toMatch(/What this rehearsal cannot know[^]*Whether a sync will fail[^]*Nothing\. The run itself/);
      expect(report).toContain('with the commit assumed');
    }
    expect(markdown).toContain('`configs: {cm: {application.resourceTrackingMethod: "annotation"}}`');
    expect(markdown).toMatch(/\| `stamp` \| 3 \| `kubectl .* annotate /);
  });

  it('counts the refreshes, and shows them with -v', async () => {
    const operator = operatorAt(selfManaged());

    expect((await operator.type('argocd-retrack rehearse')).closing).not.toContain('refresh=');
    expect((await operator.type('argocd-retrack rehearse -v')).closing).toContain('refresh=');
  });
});

it('offers no fix for a blocker that is accepted', () => {
  const accepted = finding('settings-owned-by-helm', 'One.', { accepted: true });
  const open = finding('settings-owned-by-helm', 'Another.');

  expect(findingLines([accepted], PLAIN).join('\n')).not.toContain('Fix');
  expect(findingLines([accepted, open], PLAIN).join('\n')).toContain('Fix');
});
