// The ways in which installations differ, from the CRDs of Application, ApplicationSet and AppProject and from Argo CD's
// user guide. The first value of each dimension is the plain one.
import { applyBringsDiff } from '../lab/available.ts';

const words = (text) => text.split(/\s+/);

const INSTALLATION = {
  labelKey: ['argocd.argoproj.io/instance', 'app.kubernetes.io/instance'],
  /** Whether argocd-notifications-cm subscribes every app to `on-deployed`. */
  subscribed: words('nobody everybody'),
};

const PROJECT = {
  writer: words('edit apply server-side api manual-app server-side-app auto-app'),
  /** A window that is not in force, an allow window that is, and a deny window with manual syncs and without. */
  windows: words('none dormant allow manual-only closed'),
  /** When somebody deploys the project again. */
  redeployed: words('never during after'),
};

const APP = {
  source: words('directory recurse jsonnet kustomize helm release-name several values-ref'),
  values: words('none object null text parameter'),
  password: words('none generated'),
  content: words('workload config account secret custom application-set'),
  labels: words('none own instance null'),
  policy: words('manual automated prune self-heal disabled'),
  option: words(`none ServerSideApply=true ApplyOutOfSyncOnly=true CreateNamespace=true Replace=true PruneLast=true
    RespectIgnoreDifferences=true Validate=false FailOnSharedResource=true namespace-metadata retry`),
  annotation: words(`none waves hook Prune=false Replace=true Force=true ServerSideApply=true IgnoreExtraneous exported
    ServerSideDiff=true generate-paths subscribe skip-reconcile delete-hook`),
  owner: words('none parent self-healing-parent application-set rolling-sync other-namespace'),
  /** The last operation. `first` is the one that deployed the app, whoever made it. */
  last: words('first api kubectl local partial dry-run failed rollback never'),
  git: words('deployed ahead removed broken drifted ignored-drift'),
  /** What its team does during the migration. */
  actor: words('none commit api cli kubectl create'),
};

/**
 * In how many of four mostly plain apps a dimension has another value than its first. Auto-sync and owners are common,
 * and a generated password is what shows a sync that nobody has asked for.
 */
export const oddnessOf = (dimension) => ({ policy: 3, password: 2, values: 2, owner: 2 })[dimension] ?? 1;

const only = (dimension, text) => ({ [dimension]: words(text) });
const except = (dimension, text) => ({
  [dimension]: { ...PROJECT, ...APP }[dimension].filter((value) => !words(text).includes(value)),
});

const HELM = only('source', 'helm release-name values-ref');
const BY_HAND = { ...only('policy', 'manual disabled'), ...except('owner', 'rolling-sync') };
/** Argo CD merges a request that is written to the Application into the last one, and then deploys as that one did. */
const WHOLE_LAST = except('last', 'local partial dry-run rollback');
/** Nor does it keep such a request, or a null, whole from one phase of a sync to the next. */
const ONE_PHASE = {
  ...except('annotation', 'waves hook'),
  ...except('option', 'PruneLast=true CreateNamespace=true namespace-metadata'),
};

/** What a value needs of the other dimensions, in order to mean anything. */
const NEEDS = {
  values: {
    object: HELM,
    null: { ...HELM, ...ONE_PHASE, ...except('windows', 'manual-only') },
    text: HELM,
    parameter: HELM,
  },
  password: { generated: HELM },
  // A RollingSync tries again for minutes if its request fails, and without end if the app stays OutOfSync. Its
  // request inherits the results of the sync before, and can then wait for ever for a hook. And it syncs a commit once
  // or many times by chance, with no migration too, so its syncs cannot be counted against a team's deploys.
  owner: {
    'rolling-sync': {
      ...except('last', 'local partial dry-run failed'),
      ...except('git', 'broken removed'),
      ...except('annotation', 'hook'),
      ...only('actor', 'none'),
    },
  },
  annotation: {
    exported: {
      ...except('option', 'ServerSideApply=true Replace=true'),
      ...except('last', 'local rollback never'),
      ...except('git', 'ahead'),
    },
    // Under any tracking method, a server-side diff misses a changed annotation of a custom resource.
    'ServerSideDiff=true': except('option', 'ApplyOutOfSyncOnly=true'),
    // Self-healing tries without end to prune what it may not.
    'Prune=false': except('policy', 'self-heal'),
    // The controller gives such an app finalizers, which come and go with its manifests, and which an owner may undo.
    'delete-hook': { ...only('owner', 'none other-namespace'), ...except('git', 'broken'), ...except('last', 'local') },
    'skip-reconcile': { ...only('owner', 'none other-namespace'), ...only('actor', 'none commit') },
  },
  last: {
    // The CLI labels local manifests with the app's bare name, so an app in another namespace would lose them.
    local: { ...BY_HAND, ...only('source', 'directory'), ...except('owner', 'rolling-sync other-namespace') },
    rollback: BY_HAND,
    never: { ...BY_HAND, ...only('git', 'deployed ahead broken') },
  },
  git: { drifted: except('policy', 'self-heal') },
  actor: {
    // A deny window parks such a request, and Argo CD later takes it as done, with no migration at all.
    kubectl: { ...WHOLE_LAST, ...ONE_PHASE, ...except('windows', 'manual-only closed') },
    create: {
      ...only('last', 'first'),
      ...only('git', 'deployed'),
      ...except('owner', 'parent self-healing-parent'),
      ...except('annotation', 'exported'),
    },
  },
};

/** Whether two values, each given as `[dimension, value]`, can be those of one app. */
export function goTogether(one, other) {
  const allows = ([dimension, value], [second, its]) => NEEDS[dimension]?.[value]?.[second]?.includes(its) ?? true;
  return allows(one, other) && allows(other, one);
}

export function dimensionsOf(version) {
  // `automated.enabled` came with Argo CD 3.1.
  const app = /^(2\.|3\.0\.)/.test(version) ? { ...APP, ...except('policy', 'disabled') } : APP;
  return { installation: INSTALLATION, project: PROJECT, app };
}

export const isHelm = (app) => HELM.source.includes(app.source);
const hasAutoSync = (app) => !BY_HAND.policy.includes(app.policy);
export const syncsItself = (app) => hasAutoSync(app) || app.owner === 'rolling-sync';
/** A null in its values makes auto-sync heal too. */
const heals = (app) =>
  app.policy === 'self-heal' || app.owner === 'rolling-sync' || (app.values === 'null' && hasAutoSync(app));
/** In these versions, a write to such an app's objects can pass for drift, and be healed. */
export const healsEveryWrite = (app, version) =>
  app.annotation === 'ServerSideDiff=true' &&
  heals(app) &&
  (app.values === 'null' ? /^(2\.|3\.[012]\.)/.test(version) : version.startsWith('2.') && app.content === 'workload');
/** Without the tracking label, such an app's custom resource stays OutOfSync. A server-side diff hides that, if it may stay. */
export const healsNullLabels = (app, version) =>
  heals(app) &&
  app.labels === 'null' &&
  app.option === 'ServerSideApply=true' &&
  ['custom', 'application-set'].includes(app.content) &&
  !applyBringsDiff(version) &&
  (app.annotation !== 'ServerSideDiff=true' || healsEveryWrite(app, version));
export const takesPatchedRequests = (app) =>
  Object.entries({ ...WHOLE_LAST, ...ONE_PHASE }).every(([name, values]) => values.includes(app[name]));
