import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { IGNORE_KEY } from '../../src/tracking/ignore-rule.ts';
import { FIXTURES } from '../findings/fixtures.ts';
import { TRIALS } from '../survival/trials.ts';

const seen = vi.hoisted(() => ({ writes: [] }));

// Every run reaches the world through `guard`, so this sees the writes of scenarios that make their own installation.
vi.mock('../../src/cluster/guard.ts', async (original) => {
  const real = await original();
  const noting = (port, rules) => ({
    ...port,
    patch(target, body, options) {
      if (!options?.dryRun) seen.writes.push({ step: rules.step, target, body });
      return port.patch(target, body, options);
    },
    patchResource(app, target, body) {
      seen.writes.push({ step: rules.step, target: { ...target, kind: { kind: target.kind } }, body });
      return port.patchResource(app, target, body);
    },
  });
  const guard = (ports, rules) =>
    real.guard(
      {
        ...ports,
        kube: (context) => noting(ports.kube(context), rules),
        argo: (...where) => noting(ports.argo(...where), rules),
      },
      rules,
    );
  return { ...real, guard };
});

/** The fields that a patch sets or removes, with the values of those that say what it means. */
function fieldsOf(body) {
  const { metadata: { labels, annotations, managedFields, finalizers } = {}, spec, data, operation, status } = body;
  const marks = Object.entries({ ...labels, ...annotations, ...data }).map(([key, value]) => {
    const name = key.replace(/^.*\//, '');
    if (key === IGNORE_KEY)
      return `ignored=${/\/metadata\/(labels|annotations)\//.exec(value ?? '')?.[1] ?? 'nothing'}`;
    return value === null ? `-${name}` : name === 'last-applied-configuration' ? name : `${name}=${value}`;
  });
  return [
    ...marks,
    managedFields && 'managedFields',
    finalizers !== undefined && 'finalizers',
    spec && Object.keys(spec).map((field) => (spec[field] ? field : `-${field}`)),
    operation && `sync(${operation.sync.resources.map(({ kind, name }) => `${kind}/${name}`)})`,
    status && (status.operationState ? 'operationState' : '-operationState'),
  ].filter(Boolean);
}

/** The writes of each step, sorted because they run side by side, and then how the command ended. */
function traceOf(writes, { exitCode, stopReason, stoppedAt, steps, findings, apps }) {
  const groups = [];
  // When a request for a refresh is repeated, and how often, depends on the clock.
  const isRepeat = ({ metadata }) => metadata?.annotations?.['argocd.argoproj.io/refresh']?.startsWith('again-');
  for (const { step, target, body } of writes.filter(
    (one) => one.target.kind.kind !== 'Lease' && !isRepeat(one.body),
  )) {
    // Each write of argocd-cm keeps its place, since the order of the rungs and the marks is the point of the ladder.
    const isRung = target.name === 'argocd-cm' && body.data !== undefined;
    if (groups.at(-1)?.step !== step || isRung || groups.at(-1).isRung) groups.push({ step, isRung, lines: [] });
    groups
      .at(-1)
      .lines.push(`${target.kind.kind}/${target.namespace ?? ''}/${target.name} ${fieldsOf(body).join(' ')}`);
  }
  const tally = (lines) =>
    [...new Set(lines.toSorted())].map((line) => {
      const times = lines.filter((other) => other === line).length;
      return times > 1 ? `${line} (${times} times)` : line;
    });
  return [
    ...groups.flatMap(({ step, lines }) => tally(lines).map((line) => `${step}: ${line}`)),
    ...steps.filter(({ halted }) => halted).map(({ name, halted }) => `${name} is ${halted}`),
    ...tally(findings.map(({ code, severity, accepted }) => `${severity} ${code}${accepted ? ', accepted' : ''}`)),
    ...apps.map(({ name, state }) => `${name} is ${state}`),
    `exit ${exitCode} at ${stoppedAt}: ${stopReason}\n`,
  ].join('\n');
}

const SCENARIOS = [
  ...Object.entries(FIXTURES),
  ...TRIALS.map(({ title, intent, options, prepare }) => [
    title.replace(/\W+/g, '-'),
    async () => {
      const site = await prepare();
      seen.writes.length = 0;
      return site.perform(intent, options);
    },
  ]),
];

/** One test for each scenario. `npx vitest run test/golden/traces -u` records them again after a wanted change. */
export function followsTheTraces() {
  it.each(SCENARIOS)('%s', async (name, perform) => {
    seen.writes.length = 0;

    const result = await perform();

    await expect(traceOf(seen.writes, result)).toMatchFileSnapshot(
      join(import.meta.dirname, '../fixtures/traces', `${name}.txt`),
    );
  });
}
