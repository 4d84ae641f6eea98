import { operatorAt, parse, scratchFolder, wordsOf } from './operator.ts';
import { existsSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, it } from 'vitest';
import { addApp, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { printer } from '../../src/cli/suggested-commands.ts';
import { RetrackError } from '../../src/common/errors.ts';
import { leftBy } from '../findings/released-fixtures.ts';
import { add, monitored, shop } from '../findings/sites.ts';
import { configMap, everyRoute, labelled } from '../memory/estates.ts';

/** Refuses these calls. Manifests are refused from the flip on, which fails the step that reads them next. */
function refusing(wanted) {
  let isDue = wanted !== 'manifests';
  const intercept = ({ name, args }, proceed) => {
    isDue ||= name === 'patch' && args[0].name === 'argocd-cm' && !args[2]?.dryRun;
    return isDue && name === wanted ? Promise.reject(new RetrackError('No.', 'Ask.')) : proceed();
  };
  return { intercept };
}

describe('a suggested command', () => {
  it('has every flag of the plan, as a shell and the parser read it back', async () => {
    const { flags } = await parse(
      "argocd-retrack run --grep 'my scripts' --grep 'it'\\''s $HOME' --to annotation+label --installation-id one " +
        "--sync canary --canary a --exclude b,c --accept 'stamp-refused=Role/x/a\\,b' --until review --context 'my prod' " +
        "--kubeconfig kube/config -n gitops --cluster-context 'edge=my edge' --core --concurrency 3 --timeout 1m30s " +
        "--state-dir state --yes --plan 'my plan.json' --project a,b -l 'team in (a,b),!old' --handover --settle 1m",
    );

    const line = printer(flags, false)({ command: 'run', consent: 'same' });

    const { stdout } = await execa('sh', [], { input: `printf '%s\\n' ${line}` });
    expect(stdout.split('\n')).toEqual(wordsOf(line));
    expect((await parse(line)).flags).toEqual(flags);
    expect(flags.accepted).toEqual(['stamp-refused=Role/x/a,b']);
  });

  it('keeps a relative path, and a rule that names it, good in another folder', async () => {
    const operator = operatorAt(shop());
    const folder = join(realpathSync(operator.home), 'my scripts');
    mkdirSync(folder);
    writeFileSync(join(folder, 'deploy.sh'), `argocd app list -l ${LABEL_KEY}=shop\n`);
    const flags = "--grep 'my scripts' --accept 'script-selects-apps=my scripts/deploy.sh'";
    const cwd = scratchFolder();

    const { next } = await operator.type(`argocd-retrack audit ${flags}`);
    await operator.type(`argocd-retrack run ${flags} --yes --until stamp`);

    expect((await parse(next[0])).flags.grep).toEqual([folder]);
    expect(await operator.type('argocd-retrack resume --yes', { cwd })).toMatchObject({ exitCode: 0 });
  });

  it('keeps --until until that step is reached', async () => {
    const operator = operatorAt(shop());

    const asked = await operator.type('argocd-retrack run --until review');
    const failed = await operator.type(asked.next[0], refusing('manifests'));
    const paused = await operator.type(failed.next[0]);

    expect([asked, failed, paused].map(({ next }) => next[0])).toEqual([
      'argocd-retrack run --until review --yes',
      'argocd-retrack resume --until review --yes',
      'argocd-retrack resume --yes',
    ]);
  });

  it('gives a new run the choices that only the checkpoint remembers', async () => {
    const operator = operatorAt(shop());
    await operator.type('argocd-retrack run --yes --until stamp --exclude shop --sync canary');
    monitored(LABEL_KEY)(operator.site.argo);

    const { next } = await operator.type('argocd-retrack resume --yes');

    expect(next[0]).toBe('argocd-retrack run --to annotation+label --sync canary --exclude argocd/shop');
  });

  it('aims at the installation in a snapshot, and in a finding at the one that was named', async () => {
    const operator = operatorAt(everyRoute());
    const saved = await operator.type("argocd-retrack snapshot 'my copy.json'");

    const rehearsed = await operator.type(saved.next[0]);
    const { findings } = await operatorAt(leftBy('0.3.0/finished-held')).type('argocd-retrack verify --context demo');

    expect(rehearsed.next).toEqual(['argocd-retrack run --context demo -n argocd']);
    expect(findings.find(({ code }) => code === 'app-held').commands).toEqual([
      'argocd-retrack release argocd/random --context demo',
    ]);
  });

  it('for argocd has --core where this invocation had it', async () => {
    const { findings } = await operatorAt(leftBy('0.3.0/flipped')).type('argocd-retrack run --yes --core');
    expect(findings.find(({ code }) => code === 'flip-starts-sync').fix).toMatch(/`argocd app diff[^`]* --core`/);
  });

  it('has no --yes for a rollback or a release that the operator has not been shown', async () => {
    const operator = operatorAt(leftBy('0.3.0/finished-held'));
    const migrated = await operator.type('argocd-retrack run --yes');
    await operator.type('argocd-retrack rollback --yes', refusing('manifests'));

    const { next } = await operator.type('argocd-retrack status');

    expect(migrated.next[0]).toBe('argocd-retrack release argocd/random');
    expect(next).toEqual(['argocd-retrack rollback', 'argocd-retrack release argocd/random']);
  });
});

describe('after a blocker', () => {
  const gadget = (name) =>
    add(
      manifest('example.com/v1', 'Gadget', `shop/${name}`, {
        spec: { selector: { matchLabels: labelled('shop').labels } },
      }),
    );
  const leftover = add(
    configMap('shop/old', undefined, { annotations: { 'argocd.argoproj.io/tracking-id': 'shop:/ConfigMap:shop/old' } }),
  );

  it.each([
    ['that keeping the label cures', monitored(LABEL_KEY), ['run --to annotation+label', 'run --yes']],
    ['that would cost an object', leftover, ['run --yes']],
  ])('%s, the fix comes first', async (_title, arm, expected) => {
    const { next, summary } = await operatorAt(shop(arm)).type('argocd-retrack run --yes');
    expect(next).toEqual(expected.map((line) => `argocd-retrack ${line}`));
    expect(summary).toContain('Fix');
  });

  it('--accept names its objects, so one that appears later still blocks', async () => {
    const operator = operatorAt(shop(gadget('old')));
    const { next } = await operator.type('argocd-retrack run --yes');
    gadget('new')(operator.site.argo);

    const { findings } = await operator.type(next.at(-1));

    expect(next.at(-1)).toBe('argocd-retrack run --accept selector-may-break=Gadget/shop/old');
    const open = findings.filter(({ severity, accepted }) => severity === 'blocker' && !accepted);
    expect(open.map(({ object }) => object.name)).toEqual(['new']);
  });
});

describe('report', () => {
  async function reported(operator, line = 'argocd-retrack report last.md') {
    const { error } = await operator.type(line);
    return error ? `${error.message} ${error.remedy}` : readFileSync(join(operator.home, wordsOf(line)[2]), 'utf8');
  }

  it.each([
    ['in a step, and not the one before', 'manifests', 'Failed in restore-labels', false],
    ['in preflight, beside the one before', 'version', 'A later rollback wrote nothing: No.', true],
  ])('shows a run that failed %s', async (_title, call, text, stands) => {
    const operator = operatorAt(shop());
    await operator.type('argocd-retrack run --yes');
    expect((await operator.type('argocd-retrack rollback --yes', refusing(call))).error.message).toBe('No.');

    const report = await reported(operator);

    expect(report).toContain(text);
    expect(/Outcome.*objects? migrated/.test(report)).toBe(stands);
  });

  it('keeps the record of a migration when a run that wrote nothing follows it', async () => {
    const operator = operatorAt(shop());
    const { next } = await operator.type('argocd-retrack run --yes');
    await operator.type('argocd-retrack rollback');

    const earlier = join((await parse(next.at(-1))).flags.stateDir, 'result-earlier.json');

    expect(await reported(operator, `argocd-retrack report last.md --from ${earlier}`)).toContain('1 of 1 tracked');
  });

  it('does not pass off an earlier result as that of a run which has not ended', async () => {
    const operator = operatorAt(shop());
    await operator.type('argocd-retrack run --yes');
    let meanwhile;
    const intercept = async ({ name }, proceed) => {
      if (name === 'manifests') meanwhile ??= await reported(operator);
      return proceed();
    };

    await operator.type('argocd-retrack rollback --yes', { intercept });

    expect(meanwhile).toContain('still running, or it was killed');
  });

  it('shows the same full commands as the run', async () => {
    const operator = operatorAt(shop());
    const { next } = await operator.type('argocd-retrack run --yes --until flip --context demo');
    expect(next[0]).toBe('argocd-retrack resume --context demo --yes');
    expect(await reported(operator)).toContain(next[0]);
  });

  it('never guesses between two installations', async () => {
    const first = operatorAt(shop());
    const other = shop((argo) => addApp(argo, 'theirs', { manifests: [configMap('theirs/settings')] }));
    other.get('Namespace//argocd').metadata.uid = 'another';
    const { next } = await first.type('argocd-retrack run --yes');
    await operatorAt(other, first.home).type('argocd-retrack run --yes');

    expect(await reported(first)).toMatch(/2 installations[^]*--state-dir/);
    expect(existsSync(join(first.home, 'last.md'))).toBe(false);
    expect(await reported(first, next.at(-1))).not.toContain('theirs');
  });
});
