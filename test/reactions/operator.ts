import { randomBytes } from 'node:crypto';
import { addApp, byHand, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { World } from '../../src/rehearsal/world.ts';
import { configMap, estate } from '../memory/estates.ts';
import { inMemory } from '../memory/harness.ts';

export const ID = 'argocd.argoproj.io/tracking-id';
export const LATE_MS = 3000;

export const widget = (path, kind = 'Widget', spec = {}) =>
  manifest('example.com/v1', kind, path, { spec: { size: 1, ...spec } });

export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid }],
});
export const password = () => ({ password: randomBytes(18).toString('base64') });
export const podTemplate = (annotations = {}) => ({
  metadata: { labels: { app: 'widget' }, annotations },
  spec: { containers: [{ name: 'main', image: 'none' }] },
});

/** What an operator watches of its object, as text. */
export const WATCHES = {
  annotations: ({ metadata }) => metadata.annotations?.[ID] ?? '',
  labels: ({ metadata }) => metadata.labels?.[LABEL_KEY] ?? '',
  both: (object) => WATCHES.annotations(object) + '|' + WATCHES.labels(object),
};

/** What an operator does in answer, as merge patches of the Secret and the Deployment that have its object's name. */
export const ANSWERS = {
  rewrites: () => ({ Secret: { data: password() } }),
  rolls: () => ({ Deployment: { spec: { template: podTemplate({ restarted: randomBytes(4).toString('hex') }) } } }),
  copies({ metadata: { labels, annotations } }) {
    const metadata = {
      labels: { [LABEL_KEY]: labels?.[LABEL_KEY] ?? null },
      annotations: { [ID]: annotations?.[ID] ?? null },
    };
    return { Secret: { metadata }, Deployment: { metadata } };
  },
};

export const childrenOf = (owner) => {
  const path = `${owner.metadata.namespace}/${owner.metadata.name}`;
  const spec = { replicas: 1, selector: { matchLabels: { app: 'widget' } }, template: podTemplate() };
  return [
    manifest('v1', 'Secret', path, { data: password() }, ownedBy(owner)),
    manifest('apps/v1', 'Deployment', path, { spec }, ownedBy(owner)),
  ];
};

/** An installation with an app for each custom object, `w0` and on, which owns a Secret and a Deployment. */
export function widgets(count = 10, { kinds = ['Widget'], spec = undefined, plan = {} } = {}) {
  const site = estate((argo) => {
    kinds.forEach((kind, number) => {
      for (let index = 0; index < count; index++) {
        const name = `${'wxyzuv'[number]}${index}`;
        addApp(argo, name, { manifests: [widget(`${name}/main`, kind, spec), configMap(`${name}/settings`)], ...plan });
        const owner = argo.world.list('in-cluster', 'example.com', kind).at(-1);
        for (const child of childrenOf(owner)) byHand(argo, child);
      }
    });
  });
  return inMemory(new World(structuredClone(site.world.toState())));
}

/**
 * Runs an operator on an installation in memory. It answers a change of what it `watches` after `lateMs` of the virtual
 * clock. `answer(object)` returns patches by kind, and `always()` is called after every wait.
 */
export function operate(site, watches, answer, { lateMs = LATE_MS, always = undefined } = {}) {
  const { world, ports } = site;
  const { clock } = ports;
  const operator = { disturbed: [], writes: [], settles: 0, due: [], later, flush: () => act(Infinity) };
  function later(milliseconds, action) {
    operator.due.push({ at: clock.now() + milliseconds, action });
  }
  function act(now) {
    const ripe = operator.due.filter(({ at }) => at <= now);
    operator.due = operator.due.filter(({ at }) => at > now);
    for (const { action } of ripe) action();
    if (operator.due.some(({ at }) => at <= now)) act(now);
  }
  const { onChange } = world;
  world.onChange = (ref, before, after) => {
    onChange(ref, before, after);
    if (ref.group !== 'example.com' || !before || !after) return;
    const marks = ({ metadata }) => JSON.stringify([metadata.labels, metadata.annotations]);
    if (marks(before) !== marks(after)) operator.writes.push({ app: ref.namespace, at: clock.now() });
    if (watches(before) === watches(after)) return;
    later(lateMs, () => {
      operator.disturbed.push(ref.namespace);
      for (const [kind, patch] of Object.entries(answer(after, operator) ?? {})) {
        const { apiVersion, metadata } = site.get(`${kind}/${ref.namespace}/${ref.name}`);
        const named = { name: metadata.name, namespace: metadata.namespace, ...patch.metadata };
        byHand(site.argo, { apiVersion, kind, ...patch, metadata: named });
      }
    });
  };
  const { sleep } = clock;
  clock.sleep = async (milliseconds, signal) => {
    if (milliseconds > 8000) operator.settles++;
    await sleep(milliseconds, signal).finally(() => act(clock.now()));
    always?.();
  };
  return operator;
}

/** Runs a command, and then gives the operator all the time that it wants. */
export async function perform(site, operator, intent, options = undefined) {
  const result = await site.perform(intent, options);
  operator.flush();
  return result;
}

export const findingsOf = (result, code) => result.findings.filter((found) => found.code === code);
export const withLabel = (site, kind = 'Widget') =>
  site.world.list('in-cluster', 'example.com', kind).filter(WATCHES.labels).length;
