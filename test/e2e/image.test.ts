import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { split } from 'shlex';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { coreReadsNothing } from '../lab/available.ts';
import {
  buildImage,
  createNode,
  endPod,
  hasImage,
  JOB,
  jobEnding,
  livePods,
  MANIFESTS,
  nextPod,
  startJobController,
} from '../lab/image.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { configMap, SELF_HEAL } from '../scenarios/manifests.ts';
import { watchConduct } from './conduct.ts';
import { objectStates } from './results.ts';

const LEASE = 'Lease/argocd/argocd-retrack';
const ENFORCE = 'pod-security.kubernetes.io/enforce';

/** What the manual has `kubectl exec` run to hand over the plan. */
const HAND_OVER = split(
  /^in_pod (.*) < plan\.json$/m.exec(readFileSync(join(import.meta.dirname, '../../docs/job/README.md'), 'utf8'))[1],
);

async function succeeds({ result }) {
  const ended = await result;
  expect(ended.exitCode, ended.all).toBe(0);
  return ended;
}

suite('argoCd', 'the Job', () => {
  const lab = useLab({ core: true });
  const apply = ['apply', '--validate=strict', '--warnings-as-errors'];

  beforeAll(async () => {
    await lab.api.patch('Namespace//argocd', { metadata: { labels: { [ENFORCE]: 'restricted' } } });
    startJobController(lab);
  });
  beforeEach(() => lab.kubectl([...apply, ...MANIFESTS.flatMap((path) => ['-f', path])]));
  afterEach(() => lab.kubectl(['delete', 'job', 'argocd-retrack', '--cascade=foreground']));

  describe('as Kubernetes sees it', () => {
    it('passes strict validation, which a misspelt field does not', async () => {
      const input = readFileSync(MANIFESTS.at(-1), 'utf8').replace('backoffLimit', 'backofLimit');

      const misspelt = await lab.kubectl([...apply, '--dry-run=server', '-f', '-'], { input, reject: false });

      expect(misspelt.stderr).toContain('unknown field "spec.backofLimit"');
      expect((await lab.api.get(JOB)).spec.podReplacementPolicy).toBe('Failed');
    });

    it('gets a pod where the restricted standard is enforced', async () => {
      const { spec } = await nextPod(lab);
      const containers = [...spec.initContainers, ...spec.containers];
      expect(containers.map(({ securityContext }) => securityContext.readOnlyRootFilesystem)).toEqual([true, true]);
    });

    it.each([2, 3])('is not retried after exit code %i', async (code) => {
      await endPod(lab, await nextPod(lab), code);

      expect(await jobEnding(lab)).toMatchObject({ type: 'Failed', reason: 'PodFailurePolicy' });
      expect(await livePods(lab)).toEqual([]);
    });

    it('replaces an evicted pod, and counts no failure', async () => {
      await endPod(lab, await nextPod(lab), 2, [{ type: 'DisruptionTarget', status: 'True' }]);
      await endPod(lab, await nextPod(lab), 0);

      expect((await jobEnding(lab)).type).toBe('Complete');
      expect((await lab.api.get(JOB)).status.failed).toBeUndefined();
    });
  });

  suite('image', 'the Job, from the built image', () => {
    let image, node;

    beforeAll(async () => {
      image = await buildImage();
      node = createNode(lab, image);
      await lab.deploy('shop', [configMap('settings')]);
      await lab.deploy('site', [configMap('settings')], { syncPolicy: SELF_HEAL });
    });
    afterAll(async () => {
      node?.stop();
      await image?.remove();
    });

    it.each(['NODE_IMAGE', 'KUBECTL_IMAGE', 'ARGOCD_IMAGE'])('leaves %s in place', async (name) => {
      expect(await hasImage(process.env[name])).toBe(true);
    });

    it.skipIf(coreReadsNothing)('migrates, although its pod is killed after the flip (not on 2.12)', async () => {
      let pod = await nextPod(lab);
      let start = await node.admit(pod);
      const { runAsUser, runAsGroup } = pod.spec.securityContext;
      expect(image.user).toBe(`${runAsUser}:${runAsGroup}`);
      const before = await lab.settle();

      // The first pod waits for its plan, which is rehearsed in that pod.
      const waiting = start('plan');
      await waiting.printed(/Waiting for/);
      const plan = await succeeds(start('plan', { words: ['argocd-retrack', 'rehearse', '--core', '-o', 'json'] }));
      expect(await Promise.race([waiting.result, 'still waiting'])).toBe('still waiting');
      await succeeds(start('plan', { words: HAND_OVER, input: plan.stdout }));
      await succeeds(waiting);

      const conduct = await watchConduct(lab);
      const first = start('run');
      await first.printed(/\[flip\] done/);
      expect(first.kill()).toBeGreaterThan(0);
      const killed = await first.result;
      expect(killed.failed).toBe(true);
      expect(killed.all).not.toContain('[verify] done');
      expect(await lab.method()).toBe('annotation');
      const dead = pod.metadata.name;
      expect((await lab.api.get(LEASE)).spec.holderIdentity).toContain(`@${dead} `);
      await endPod(lab, pod, 137);

      // The Job controller alone decides whether and when there is another pod.
      const attempts = [];
      do {
        pod = await until('a replacement pod', async () => (await livePods(lab))[0], 180);
        start = await node.admit(pod);
        await succeeds(start('plan'));
        attempts.push(await start('run').result);
        await endPod(lab, pod, attempts.at(-1).exitCode);
      } while (attempts.at(-1).exitCode === 1 && attempts.at(-1).all.includes(`@${dead} `) && attempts.length < 4);

      expect(attempts[0]).toMatchObject({ exitCode: 1, all: expect.stringContaining('Another run holds the Lease') });
      await succeeds({ result: attempts.at(-1) });
      expect((await jobEnding(lab)).type).toBe('Complete');
      const json = JSON.parse(readFileSync(join(node.claim, 'result.json'), 'utf8'));
      expect(json).toMatchObject({ stopReason: 'done', planId: JSON.parse(plan.stdout).plan.id });
      expect(objectStates({ json })).toEqual({
        'ConfigMap/shop/settings': 'migrated',
        'ConfigMap/site/settings': 'migrated',
      });
      expect(await conduct()).toEqual([]);
      expect(await lab.api.get(LEASE)).toBeUndefined();
      await lab.refreshAll();
      // The Job and its pods changed because they ran, and not because of the migration.
      const estate = (state) => ({
        'in-cluster': state['in-cluster'].filter(
          ({ kind, metadata }) => !(['Job', 'Pod'].includes(kind) && metadata.name.startsWith('argocd-retrack')),
        ),
      });
      expect(judge(estate(before), estate(await lab.settle()))).toEqual([]);

      // One record covers the killed pod and the one that finished.
      const words = ['argocd-retrack', 'report', '-', '--state-dir', '/state'];
      const { stdout: report } = await succeeds(start('plan', { words }));
      for (const name of [dead, pod.metadata.name]) expect(report).toContain(name);

      // Buildah cannot mount the root read-only, so look for anything that the pod's user has left there.
      expect((await execa('find', [image.root, '-uid', String(runAsUser)])).stdout).toBe('');
    });
  });
});
