import { appendFileSync, cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { operatorAt } from '../cli/operator.ts';
import { LABEL_KEY } from '../../src/cli/demo/builder.ts';
import { readRecord } from '../../src/cli/last-result.ts';
import { resultLines, styleFor } from '../../src/cli/text.ts';
import { replacedIn } from '../../src/cluster/writes.ts';
import { RetrackError } from '../../src/common/errors.ts';
import { ownName } from '../../src/installation/lease.ts';
import { dossierOf } from '../../src/report/dossier.ts';
import { renderHtml } from '../../src/report/html/page.ts';
import { renderMarkdown } from '../../src/report/markdown/ticket.ts';
import { recordFacts } from '../../src/report/sections.ts';
import { LAST_APPLIED } from '../../src/tracking/id.ts';
import { ID, isStamp, METHOD, monitored, shop } from '../findings/sites.ts';
import { everyRoute, syncApp, plainApp } from '../memory/estates.ts';
import { rehearseOn } from '../memory/harness.ts';
import { ANSWERS, operate, WATCHES, widgets } from '../reactions/operator.ts';

const STORED = join(import.meta.dirname, '../fixtures/stored');
const recordOf = ({ home }) => readRecord(join(home, 'argocd-retrack'));
const writesOf = ({ invocations }) => invocations.flatMap(({ writes }) => writes);
const factsOf = (dossier) => Object.fromEntries(recordFacts(dossier));
const shown = (result, whole = false) =>
  resultLines(result, result.findings, styleFor({ isTTY: false }, whole)).join('\n');

async function typed(site, ...lines) {
  const operator = operatorAt(site);
  for (const line of lines) expect((await operator.type(`argocd-retrack ${line}`)).error, line).toBeUndefined();
  return operator;
}

describe('the record', () => {
  it('covers a run, a resume, a run that was declined and a rollback', async () => {
    const lines = ['run --yes --until flip', 'resume --yes', 'rollback', 'rollback --yes'];
    const { dossier } = recordOf(await typed(everyRoute(), ...lines));

    expect(dossier.invocations.map(({ title, by, heldLease }) => [title, by, heldLease])).toEqual([
      ['1 run', ownName(), true],
      ['2 resume', ownName(), true],
      ['3 rollback', ownName(), false],
      ['4 rollback', ownName(), true],
    ]);
    expect(factsOf(dossier)['Tracking method']).toBe('label → annotation → label');
    const flips = writesOf(dossier).flatMap(({ replaced }) => replaced?.data?.[METHOD] ?? []);
    expect(flips).toEqual(['label', 'annotation+label', 'annotation', 'annotation+label']);
    expect(dossier.timelines.map(({ title }) => title.split(',')[0])).toEqual(['1 run', '2 resume', '4 rollback']);
  });

  it('names the plan and each stage, and the apps that a stage leaves', async () => {
    const site = shop((argo) => plainApp(argo, 'web'));
    site.get('Application/argocd/web').metadata.labels = { team: 'web' };
    const operator = operatorAt(site);
    const { said, closing, ...rehearsal } = await operator.type('argocd-retrack rehearse');
    writeFileSync(join(operator.home, 'plan.json'), JSON.stringify(rehearsal));
    expect(renderMarkdown(dossierOf(rehearsal))).toContain(`| Plan to approve | \`${rehearsal.plan.id}\` |`);

    const { apps } = await operator.type('argocd-retrack run --yes --plan plan.json -l team=web');
    const verified = await operator.type('argocd-retrack verify');
    await operator.type('argocd-retrack run --yes --plan plan.json');

    expect(apps.find(({ name }) => name === 'argocd/shop').reason).toContain('left for a later stage');
    expect(verified.apps.find(({ name }) => name === 'argocd/shop').reason).toContain('its turn has not come');
    const rows = renderMarkdown(recordOf(operator).dossier).match(/^\| \d run \| `.*/gm);
    expect(rows).toEqual([
      expect.stringMatching(/For `--selector team=web`.*1 app is left/),
      expect.stringContaining(`Under the plan \`${rehearsal.plan.id}\``),
    ]);
  });

  it('keeps what was accepted when a later run starts afresh', async () => {
    const operator = await typed(shop(monitored(LABEL_KEY)), 'run --yes --accept selector-breaks', 'run --yes');
    const { dossier } = recordOf(operator);

    expect(dossier.result.findings.filter(({ accepted }) => accepted)).toEqual([]);
    expect(renderMarkdown(dossier)).toMatch(
      /## What was accepted[^#]*`selector-breaks` \| 1 run[^#]*### `selector-breaks`[^#]*ServiceMonitor/,
    );
  });

  it('has an invocation that was killed, and the one that went on after it', async () => {
    const first = operatorAt(shop());
    let killed;
    const intercept = ({ name, args }, proceed) => {
      if (name === 'patch' && args[0].name === 'argocd-cm' && !args[2]?.dryRun) killed ??= first.moment();
      return proceed();
    };
    await first.type('argocd-retrack run --yes', { intercept });
    const operator = killed();
    // The copy's clock begins again.
    await operator.site.ports.clock.sleep(600_000, new AbortController().signal);

    const left = recordOf(operator).dossier;
    expect(renderMarkdown(left)).toMatch(/Outcome: No result\*\*\. .* it was killed/);
    expect(writesOf(left).at(-1)).toMatchObject({ step: 'flip', outcome: 'unconfirmed' });

    await operator.type('argocd-retrack resume --yes');
    const { dossier } = recordOf(operator);
    expect(dossier.invocations.map(({ ending }) => ending)).toEqual([
      'It was killed in flip.',
      expect.stringContaining('tracks by annotation'),
    ]);
  });

  it.each([
    ['was refused once', ['conflict'], ['repeated', 'made']],
    ['was retried after no answer', ['transient'], ['made']],
    ['got no answer, and was then refused', ['transient', 'conflict'], ['unconfirmed', 'made']],
  ])('tells the outcome of a write that %s', async (_title, faults, outcomes) => {
    const operator = operatorAt(shop());
    const left = [...faults];
    const intercept = (call, proceed) =>
      isStamp(call) && !call.args[2]?.dryRun && left.length > 0
        ? Promise.reject(new RetrackError('No.', 'Ask.', left.shift()))
        : proceed();

    await operator.type('argocd-retrack run --yes', { intercept });

    expect(left).toEqual([]);
    const stamps = writesOf(recordOf(operator).dossier).filter(({ command }) => command.includes(`${ID}=`));
    expect(stamps.map(({ outcome }) => outcome)).toEqual(outcomes);
    expect(stamps.at(-1).replaced.metadata.annotations[ID]).toBeNull();
  });

  it('says what it could not read, and shows the rest', async () => {
    const operator = await typed(shop(), 'run --yes');
    const { source, dossier } = recordOf(operator);
    const file = (start) =>
      join(
        source,
        readdirSync(source).find((name) => name.startsWith(start)),
      );
    appendFileSync(file('journal'), 'nonsense\n{"at":"20');
    writeFileSync(file('invocation'), '{');

    const { exitCode, summary } = await operator.type('argocd-retrack report last.md');

    expect([exitCode, summary]).toEqual([3, expect.stringMatching(/invocation .* is damaged.*damaged at line \d+\./)]);
    expect(readFileSync(join(operator.home, 'last.md'), 'utf8')).toContain('The record is not whole');
    expect(writesOf(recordOf(operator).dossier)).toEqual(writesOf(dossier));
  });

  it.each(readdirSync(STORED).filter((name) => name.startsWith('format-1')))(
    'is made from what version 0.1.0 left in %s',
    (name) => {
      const folder = mkdtempSync(join(tmpdir(), 'stored-'));
      onTestFinished(() => rmSync(folder, { recursive: true }));
      cpSync(join(STORED, name), folder, { recursive: true });
      const journal = readFileSync(
        join(
          folder,
          readdirSync(folder).find((file) => file.startsWith('journal')),
        ),
        'utf8',
      );

      const { dossier } = readRecord(folder);

      expect(writesOf(dossier)).toHaveLength(journal.match(/"command":/g).length);
      expect(dossier.invocations.map(({ title }) => title)).toEqual([
        name.includes('rollback') ? '1 rollback' : '1 run',
      ]);
      for (const report of [renderMarkdown(dossier), renderHtml(dossier)]) {
        expect(report).toContain(dossier.invocations[0].by);
        expect(report).toContain('tracks by');
      }
    },
  );

  it('keeps the marks and settings that a write replaced, and nothing that can hold a secret', () => {
    const secret = { values: 'hunter2' };
    const fields = (value, text) => ({
      metadata: { resourceVersion: '1', labels: { app: value }, annotations: { [LAST_APPLIED]: text } },
      data: { [METHOD]: value, password: text },
      spec: { source: secret },
      operation: secret,
      status: { operationState: secret },
    });
    const before = fields('old', 'hunter2');
    before.metadata.labels.other = 'hunter2';

    expect(replacedIn(before, fields('new', 'x'))).toEqual({
      metadata: { labels: { app: 'old' }, annotations: { [LAST_APPLIED]: '(not kept)' } },
      data: { [METHOD]: 'old', password: '(not kept)' },
      spec: { source: '(not kept)' },
      operation: '(not kept)',
      status: { operationState: '(not kept)' },
    });
  });
});

describe('at a glance', () => {
  it('a rehearsal shows what is so apart from what it foretells', async () => {
    const result = await rehearseOn(await shop().snapshot());

    expect(shown(result)).toMatch(/now: label\nObjects now: 1 unmigrated\n.*\nObjects after a run: 1 migrated/);
    expect(shown(result)).toContain('A run would leave Argo CD tracking by annotation');
    expect(renderMarkdown(dossierOf(result))).toContain('| Objects now | 1 | 1 unmigrated |');
    expect(renderMarkdown(dossierOf(result))).toMatch(/`flip` \| done \| +\| `·+█+·+`/);
  });

  it('a rollback speaks of what it restored, and its JSON keeps the states', async () => {
    const { result } = recordOf(await typed(shop(), 'run --yes', 'rollback --yes')).dossier;

    expect(result.objects.map(({ state }) => state)).toEqual(['unmigrated']);
    expect(shown(result)).toMatch(/Apps: 1 restored\nObjects: 1 restored\n/);
    expect(shown(result) + renderMarkdown(dossierOf(result))).not.toMatch(/unmigrated|need attention/);
  });

  it('the step that stopped the run is not done', async () => {
    const operator = operatorAt(shop(monitored(LABEL_KEY)));

    const { said } = await operator.type('argocd-retrack run --yes');

    expect(said).toMatch(/\[gate\] stopped after/);
    expect((await operator.type('argocd-retrack status')).said).toMatch(/gate +stopped/);
    expect(renderMarkdown(recordOf(operator).dossier)).toContain('| `gate` | stopped |');
  });

  it('blockers come last, and information is counted', async () => {
    const site = everyRoute();
    monitored(LABEL_KEY)(site.argo);
    const result = await site.perform('audit');
    result.findings.push({ ...result.findings[0], severity: 'warning' });
    const severities = (text) => [...new Set(text.match(/^(blocker|warning|info)\b/gm))];

    expect(severities(shown(result))).toEqual(['warning', 'blocker']);
    expect(shown(result)).toMatch(/Information, which -v shows: .*2 sync-passed-over/);
    expect(severities(shown(result, true))).toEqual(['info', 'warning', 'blocker']);
  });

  it('a side effect is shown although it is information, and outlives a later run', async () => {
    const site = widgets(2);
    operate(site, WATCHES.annotations, ANSWERS.rewrites);
    const operator = await typed(site, 'run --yes --accept operator-reacted');

    expect(shown(recordOf(operator).dossier.result)).toMatch(/What else changed:\ninfo changed-meanwhile/);
    await operator.type('argocd-retrack run --yes');
    expect(renderMarkdown(recordOf(operator).dossier).match(/^## .*/m)[0]).toContain('What else changed');
  });

  it('`verify` and `audit` say of each app what the run said, and why they differ once it is synced', async () => {
    const operator = operatorAt(everyRoute());
    const { apps } = await operator.type('argocd-retrack run --yes --sync canary');
    expect(apps.map(({ state }) => state).sort()).toEqual(['stamped', 'stamped', 'synced']);

    for (const command of ['verify', 'audit']) {
      expect((await operator.type(`argocd-retrack ${command}`)).apps).toEqual(apps);
    }

    const { name } = apps.find(({ state }) => state === 'stamped');
    syncApp(operator.site.argo, name.split('/')[1]);
    expect((await operator.type('argocd-retrack verify')).apps.find((app) => app.name === name)).toMatchObject({
      state: 'synced',
      reason: expect.stringMatching(/a sync has applied .*; the run said stamped/),
    });
  });
});
