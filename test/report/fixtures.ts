import { ObjectRef } from '../../src/common/kube-object.ts';
import { type Finding } from '../../src/findings/finding.ts';
import { type Result } from '../../src/state/output.ts';

const LINE = 'preflight inventory selector-audit sync-scan gate probe stamp flip handover review sync verify'.split(
  ' ',
);

export function ref(kind: string, name: string, namespace = 'shop'): ObjectRef {
  return { cluster: 'in-cluster', group: kind === 'Deployment' ? 'apps' : '', kind, namespace, name };
}

export function finding(fields: Partial<Finding> = {}): Finding {
  return {
    code: 'selector-breaks',
    severity: 'blocker',
    message: 'Its selector needs the tracking label and would stop matching 2 objects.',
    fix: 'Select by a label that Git declares, or use --to annotation+label.',
    app: 'argocd/shop',
    object: ref('ServiceMonitor', 'web'),
    related: [ref('Service', 'web'), ref('Service', 'api')],
    ...fields,
  };
}

export function result(fields: Partial<Result> = {}): Result {
  return {
    schemaVersion: 1,
    command: 'run',
    outcome: 'ok',
    exitCode: 0,
    steps: [],
    findings: [],
    apps: [],
    objects: [],
    ...fields,
  };
}

/** A run that failed in `sync`, with 20 objects to an app. One app in 100 is held and has an orphan. */
export function fleet(size: number): Result {
  const names = Array.from({ length: size }, (_, index) => `team-${String(index).padStart(4, '0')}`);
  const troubled = new Set(names.filter((_, index) => index % 100 === 99));
  return result({
    outcome: 'attention',
    exitCode: 2,
    stoppedAt: 'sync',
    summary: 'The method is set and every object is stamped. Some apps are held.',
    installation: {
      context: 'prod',
      server: 'https://argocd.example.com',
      namespace: 'argocd',
      version: 'v2.14.21',
      labelKey: 'argocd.argoproj.io/instance',
      method: 'annotation',
      target: 'annotation',
    },
    steps: LINE.map((name, index) => {
      if (name === 'verify') return { name, status: 'pending', seconds: 0 };
      const status = name === 'sync' ? 'failed' : 'done';
      return { name, status, seconds: 2 + ((index * 37) % 90), summary: `${size} apps` };
    }),
    findings: [
      finding({ code: 'label-mentioned', severity: 'info', object: undefined, file: 'alerts.yaml', line: 12 }),
      ...[...troubled].map((name) =>
        finding({
          code: 'orphan',
          severity: 'warning',
          message: 'Argo CD wrote it and no app sees it any more.',
          fix: 'Delete it, or give it back to its app.',
          app: `argocd/${name}`,
          object: ref('ConfigMap', 'part-0', name),
          related: undefined,
          commands: [`kubectl -n ${name} delete configmap part-0`],
        }),
      ),
      finding(),
    ],
    apps: names.map((name) => ({
      name: `argocd/${name}`,
      state: troubled.has(name) ? 'held' : 'synced',
      reason: troubled.has(name) ? 'Auto-sync would act only because of the flip.' : 'Synced 20 objects.',
    })),
    objects: names.flatMap((name) =>
      Array.from({ length: 20 }, (_, index) => {
        const orphan = index === 0 && troubled.has(name);
        return {
          object: ref(index % 2 ? 'Deployment' : 'ConfigMap', `part-${index}`, name),
          app: `argocd/${name}`,
          state: orphan ? ('orphan' as const) : ('migrated' as const),
          evidence: orphan ? 'It has the label and no annotation.' : 'The annotation names this object and its app.',
        };
      }),
    ),
    next: ['argocd-retrack resume'],
  });
}

function invocation(fields) {
  const times = { startedAt: '2026-01-01T10:00:00.000Z', endedAt: '2026-01-01T10:05:00.000Z' };
  const lists = { accepted: [], findings: [], steps: [], writes: [] };
  return { runId: 'one', command: 'run', by: 'ann@laptop pid 1', heldLease: true, ...times, ...lists, ...fields };
}

/** Many invocations that each stamp many objects. The last write of all is the flip. */
export function longHistory(length: number, writesEach: number) {
  const write = (step, command, replaced) => ({
    at: '2026-01-01T10:01:00.000Z',
    step,
    command,
    replaced,
    outcome: 'made',
  });
  const stamp = (team, index) => {
    const id = `argocd.argoproj.io/tracking-id=team-${team}:/ConfigMap:team-${team}/part-${index}`;
    const command = `kubectl --context prod -n team-${team} annotate configmaps/part-${index} --overwrite ${id}`;
    return write('stamp', command, { metadata: { annotations: { 'argocd.argoproj.io/tracking-id': null } } });
  };
  const invocations = Array.from({ length }, (_, team) =>
    invocation({ steps: fleet(0).steps, writes: Array.from({ length: writesEach }, (_, index) => stamp(team, index)) }),
  );
  const patch = (method) => ({ data: { 'application.resourceTrackingMethod': method } });
  const flip = `kubectl patch configmaps/argocd-cm --type merge -p '${JSON.stringify(patch('annotation'))}'`;
  invocations.at(-1).writes.push({ ...write('flip', flip, patch('label')), sort: 'settings' });
  return { invocations, gaps: [] };
}

/** A result and its history, with `text` in every field that is free text. */
export function saying(text: string) {
  const object = { cluster: text, group: text, kind: text, namespace: text, name: text };
  const said = { code: text, message: text, fix: text, app: text, file: text, commands: [text] };
  return result({
    command: text,
    stoppedAt: text,
    summary: text,
    installation: {
      context: text,
      server: text,
      namespace: text,
      version: text,
      labelKey: text,
      method: text,
      target: text,
    },
    steps: [{ name: text, status: 'done', seconds: 1, startedAt: text, summary: text }],
    findings: [finding({ ...said, object, related: [object] })],
    apps: [{ name: text, state: 'failed', reason: text }],
    objects: [{ object, app: text, state: 'wrong-id', evidence: text }],
    writes: [{ step: text, command: text }],
    handover: [{ method: text, ignored: text, data: {}, text }],
    next: [text],
    error: { message: text, remedy: text },
    history: {
      gaps: [text],
      invocations: [
        invocation({
          ...{ command: text, by: text, summary: text, accepted: [text] },
          method: { found: text, left: text, goal: text },
          findings: [finding({ ...said, object, accepted: true, sideEffect: true })],
          steps: [{ name: text, status: 'done', seconds: 1, startedAt: text, summary: text }],
          writes: [{ at: text, step: text, command: text, replaced: { [text]: text }, outcome: 'made' }],
        }),
      ],
    },
  });
}
