import { expect, it } from 'vitest';
import { until } from '../lab/processes.ts';
import { startKeda, startSealedSecrets } from '../lab/real-operators.ts';
import { suite, useLab } from '../lab/suite.ts';
import { object } from '../scenarios/manifests.ts';
import { exits, findings, trackingId } from './results.ts';

const RUN = ['run', '--yes'];

suite('sealedSecrets', 'a Secret in Git that the real Sealed Secrets manages', () => {
  const lab = useLab();
  const SECRET = 'Secret/db/db';

  it('is contested until the fix is followed, and then keeps its id at every unseal', async () => {
    const { seal, restart } = await startSealedSecrets(lab);
    const manifests = (value, more = {}) => [
      object('v1', 'Secret', 'db', {}, { annotations: { 'sealedsecrets.bitnami.com/managed': 'true', ...more } }),
      object('bitnami.com/v1alpha1', 'SealedSecret', 'db', {
        spec: { encryptedData: { password: seal('db/db', value) } },
      }),
    ];
    const unsealed = (value) => until(value, async () => (await lab.get(SECRET)).data?.password === btoa(value));
    const app = await lab.deploy('db', manifests('first'));
    await unsealed('first');
    // The unseal has replaced the Secret's metadata, and this sync puts it back.
    await app.sync();

    const [found] = findings(await exits(2, lab, RUN), 'id-contested');
    expect(found).toMatchObject({ object: SECRET, related: [{ kind: 'SealedSecret' }] });

    const [, key] = /`(\S+): "true"`/.exec(found.fix);
    await app.commit(manifests('second', { [key]: 'true' }));
    await app.sync();
    await unsealed('second');
    await exits(0, lab, [...RUN, '--settle', '2s']);
    await lab.api.patch(SECRET, { data: { password: null } });
    await restart();
    await unsealed('second');
    expect(trackingId(await lab.get(SECRET))).toBe('db:/Secret:db/db');
    await exits(0, lab, ['verify']);
  });
});

suite('keda', 'a busy and an idle ScaledJob under the real KEDA', () => {
  const lab = useLab();

  function scaledJob(name, start, end) {
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'none' }] } };
    const triggers = [{ type: 'cron', metadata: { timezone: 'UTC', start, end, desiredReplicas: '1' } }];
    const spec = {
      jobTargetRef: { template },
      pollingInterval: 5,
      scalingStrategy: { strategy: 'custom', customScalingRunningJobPercentage: '0' },
      triggers,
    };
    return object('keda.sh/v1alpha1', 'ScaledJob', name, { spec });
  }

  it('migrate with no alarm, while Jobs keep starting', async () => {
    await startKeda(lab);
    const at = (hours) => `0 ${(new Date().getUTCHours() + hours) % 24} * * *`;
    await lab.deploy('work', [scaledJob('busy', at(23), at(2)), scaledJob('idle', at(10), at(11))]);
    const jobs = async () => (await lab.api.list('Job', 'work')).map(({ metadata }) => metadata.uid);
    const before = await until('two Jobs', async () => (await jobs()).length > 1 && jobs());

    const result = await exits(0, lab, RUN);

    expect(result.json.findings.filter(({ severity }) => severity !== 'info')).toEqual([]);
    const after = await until('another Job', async () => (await jobs()).length > before.length && jobs());
    expect(after).toEqual(expect.arrayContaining(before));
  });
});
