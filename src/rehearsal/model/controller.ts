import { isDeepStrictEqual } from 'node:util';
import { isApplication, keyOf, type KubeObject, type ObjectRef } from '../../common/kube-object.ts';
import { controllerOf, instanceName, isBusy, resourceRef } from '../../tracking/app.ts';
import type { Application, Operation } from '../../tracking/application.ts';
import { withoutTrackingMetadata } from '../../tracking/difference.ts';
import { REFRESH } from '../../tracking/id.ts';
import { appliesTo, isActive, withGlobalWindows } from '../../tracking/windows.ts';
import { patchedObject } from '../memory-kube.ts';
import type { World } from '../world.ts';
import { compareApp, describeApp, type Compared, projectsIn } from './compare-app.ts';
import { Listing } from './listing.ts';
import { operate } from './operate.ts';

const UNRENDERED = { type: 'ComparisonError', message: 'Failed to load target state' };
const BLOCKED = 'Sync operation blocked by sync window';
/** An app that syncs without ever becoming Synced is left until the next time that someone looks. */
const PASSES = 4;

/**
 * Argo CD's application controller, as far as tracking goes. As in the real one, an app is compared again when one of
 * its objects changes or a refresh is asked for, and not when argocd-cm or its project does.
 */
export class Controller {
  /** Every operation that auto-sync has started, in their order. */
  readonly autoSyncs: { app: string; operation: Operation }[] = [];
  /** The apps to compare again, each with the objects that have changed, unless all of it is to be compared. */
  readonly #dirty = new Map<string, ObjectRef[] | 'all'>();
  readonly #listings = new Map<string, Listing>();
  readonly #byInstance = new Map<string, string>();
  readonly #byObject = new Map<string, string[]>();

  constructor(
    readonly world: World,
    private readonly now: () => number,
  ) {
    for (const application of world.applications()) this.#index(application);
    world.onChange = (ref, before, after) => this.#changed(ref, before, after);
  }

  /** Works until nothing is left to do. */
  settle(): void {
    for (let pass = 0; pass < PASSES && this.#dirty.size > 0; pass++) {
      for (const name of [...this.#dirty.keys()]) this.#reconcile(name);
    }
  }

  /** The periodic refresh. */
  refreshAll(): void {
    for (const name of this.#byInstance.values()) this.#dirty.set(name, 'all');
    this.settle();
  }

  /** With an active deny window, a manual sync passes only if every one of them allows it. */
  canSync({ app }: Pick<Compared, 'app'>, manual: boolean): boolean {
    const windows = withGlobalWindows(app.project, projectsIn(this.world), this.world.settings).filter((window) =>
      appliesTo(window, app),
    );
    const active = windows.filter((window) => isActive(window, this.now()));
    const denies = active.filter(({ kind }) => kind === 'deny');
    const allows = windows.filter(({ kind }) => kind === 'allow');
    if (denies.length > 0) return manual && denies.every(({ manualSync }) => manualSync);
    return allows.length === 0 || active.length > 0 || (manual && allows.every(({ manualSync }) => manualSync));
  }

  #index(application: Application, before?: Application): void {
    const { namespace } = this.world.state;
    if (controllerOf(application) !== namespace) return;
    const { app } = describeApp(this.world, application);
    this.#byInstance.set(instanceName(application, namespace), app.name);
    const indexed =
      (before?.spec === application.spec && controllerOf(before) === namespace && before.status?.resources) || [];
    if (indexed === app.resources) return;
    app.resources.forEach((resource, position) => {
      if (resource === indexed[position]) return;
      const key = keyOf(resourceRef(app.cluster, resource));
      const names = this.#byObject.get(key) ?? [];
      if (!names.includes(app.name)) this.#byObject.set(key, names.concat(app.name));
    });
  }

  #changed(ref: ObjectRef, before: KubeObject | undefined, after: KubeObject | undefined): void {
    const { labelKey } = this.world.settings;
    const body = (object?: KubeObject): unknown =>
      object && { ...withoutTrackingMetadata(object, labelKey), metadata: undefined, operation: undefined };
    const sameBody = isDeepStrictEqual(body(before), body(after));
    if (!sameBody) delete this.world.state.observed[keyOf(ref)];
    if (after && isApplication(ref) && controllerOf(after as Application) === this.world.state.namespace) {
      this.#index(after as Application, before as Application | undefined);
      if (!sameBody || after.operation || after.metadata.annotations?.[REFRESH]) {
        this.#dirty.set(`${ref.namespace}/${ref.name}`, 'all');
      }
    }
    const instances = [before, after].flatMap((object) => (object ? this.world.instancesOf(object) : []));
    const names = new Set([
      ...(this.#byObject.get(keyOf(ref)) ?? []),
      ...instances.flatMap((one) => this.#byInstance.get(one) ?? []),
    ]);
    for (const name of names) {
      const changed = this.#dirty.get(name);
      if (!changed) this.#dirty.set(name, [ref]);
      else if (changed !== 'all') changed.push(ref);
    }
  }

  #reconcile(name: string): void {
    const stored = this.world.get(this.world.applicationRef(name)) as Application | undefined;
    const earlier = this.#listings.get(name);
    this.#listings.delete(name);
    if (stored && !describeApp(this.world, stored).app.paused) {
      const { [REFRESH]: asked, ...annotations } = stored.metadata.annotations ?? {};
      let application: Application = asked ? { ...stored, metadata: { ...stored.metadata, annotations } } : stored;
      if (describeApp(this.world, stored).cluster?.connected) {
        const changed = this.#dirty.get(name) ?? 'all';
        let listing =
          changed !== 'all' && earlier?.update(application, changed) ? earlier : new Listing(this.world, application);
        application = this.#withStatus(application, listing);
        const isDeleted = application.metadata.deletionTimestamp !== undefined;
        const operation = isDeleted ? undefined : (application.operation ?? this.#autoSync(application));
        if (operation) {
          if (!application.operation) this.autoSyncs.push({ app: name, operation });
          application = this.#operate(application, operation);
          listing = new Listing(this.world, application);
          application = this.#withStatus(application, listing);
        }
        this.#listings.set(name, listing);
      }
      if (application !== stored && !isDeepStrictEqual(application, stored)) {
        this.world.put(this.world.hub, application);
      }
    }
    this.#dirty.delete(name);
  }

  /** The Application with the status of this listing. It is the same object if that changes nothing. */
  #withStatus(application: Application, listing: Listing): Application {
    const { app, repository } = describeApp(this.world, application);
    // The model compares at once, so the time of the last comparison would only mislead.
    const { spec, status: { reconciledAt, ...status } = {} } = application;
    // With one array for both, the next look at an unchanged app takes no time.
    if (status.resources && isDeepStrictEqual(listing.resources, status.resources)) {
      listing.resources = status.resources;
    }
    const { resources } = listing;
    const drifts = listing.outOfSync.some(
      (resource) =>
        !(resource.requiresPruning && ignoresExtraneous(this.world.get(resourceRef(app.cluster, resource)))),
    );
    const others = (status.conditions ?? []).filter(({ type }) => type !== 'ComparisonError');
    const sync = {
      ...status.sync,
      ...(repository.revision && { revision: repository.revision }),
      ...(repository.revision &&
        status.sync?.revisions && { revisions: status.sync.revisions.map(() => repository.revision ?? '') }),
      status: repository.manifests ? (drifts ? 'OutOfSync' : 'Synced') : 'Unknown',
      comparedTo: {
        destination: spec.destination,
        ...(spec.sources?.length ? { sources: spec.sources } : { source: spec.source }),
      },
    };
    const conditions = repository.manifests
      ? others
      : [...others, status.conditions?.find(({ type }) => type === 'ComparisonError') ?? UNRENDERED];
    const compared = { ...status, resources, sync, conditions };
    return isDeepStrictEqual(compared, application.status) ? application : { ...application, status: compared };
  }

  #autoSync(application: Application): Operation | undefined {
    const described = describeApp(this.world, application);
    const { automated, lastOperation, resources, syncStatus, syncOptions } = described.app;
    if (!automated || syncStatus !== 'OutOfSync' || isBusy(application) || !this.canSync(described, false)) {
      return undefined;
    }
    const differing = resources.filter(({ status }) => status === 'OutOfSync');
    if (!automated.prune && differing.every(({ requiresPruning }) => requiresPruning)) return undefined;
    const attempted = lastOperation?.atThisRevision;
    if (attempted && (lastOperation.failed || !automated.selfHeal)) return undefined;
    const selfHeal = attempted && {
      resources: differing.map(({ group, kind, namespace, name }) => ({ group, kind, namespace, name })),
    };
    return { initiatedBy: { automated: true }, sync: { prune: automated.prune, syncOptions, ...selfHeal } };
  }

  #operate(application: Application, operation: Operation): Application {
    const { spec, status = {} } = application;
    const running =
      status.operationState && isBusy({ ...application, operation: undefined }) ? status.operationState : undefined;
    const terminated = running?.phase === 'Terminating';
    const compared = compareApp(this.world, application);
    // What an operation that was already under way will do is not known. It is left running, but a window stops it.
    if (running && !terminated && running.message !== BLOCKED) {
      const message = this.canSync(compared, !operation.initiatedBy?.automated) ? 'Running' : `${BLOCKED}, under way`;
      return /Retrying/.test(running.message ?? '')
        ? application
        : { ...application, status: { ...status, operationState: { ...running, message } } };
    }
    const { revision = '', revisions } = status.sync ?? {};
    const pinned = operation.sync?.revision;
    const later = running?.operation ?? this.#recorded(application, compared.app.name, operation);
    const blocked = !terminated && !this.canSync(compared, !operation.initiatedBy?.automated);
    // The model has the manifests of one commit only, so a sync at another is taken to change nothing.
    const stale = pinned !== undefined && pinned !== '' && pinned !== revision;
    const { phase, whole } =
      terminated || blocked
        ? { phase: terminated ? 'Failed' : 'Running', whole: false }
        : stale
          ? { phase: 'Succeeded', whole: !operation.sync?.resources?.length }
          : operate(this.world, application, compared, { first: running ? later : operation, later });
    const at = new Date(this.now()).toISOString().replace(/\.\d+/, '');
    const syncResult = {
      revision: stale ? pinned : revision,
      revisions,
      ...(spec.sources?.length ? { sources: spec.sources } : { source: spec.source }),
    };
    const state = { operation: later, phase, message: blocked ? BLOCKED : phase, startedAt: at, syncResult };
    // The app may have synced itself.
    const { operation: _, ...latest } = this.world.get(this.world.applicationRef(compared.app.name)) as Application;
    const { [REFRESH]: asked, ...annotations } = latest.metadata.annotations ?? {};
    const rest = { ...latest, metadata: { ...latest.metadata, annotations } };
    if (phase === 'Running') return { ...rest, operation, status: { ...status, operationState: state } };
    const history = whole ? [{ id: compared.app.lastDeploy + 1, ...syncResult, deployedAt: at }] : status.history;
    return { ...rest, status: { ...status, history, operationState: { ...state, finishedAt: at } } };
  }

  /**
   * The controller merge-patches a new operation over the record of the last, so it inherits each field that it omits.
   * Auto-sync, which alone starts one that is not yet on the app, clears the record first, as the API server does.
   */
  #recorded(application: Application, name: string, operation: Operation): Operation {
    if (!application.operation) return operation;
    const patch = { status: { operationState: { operation } } };
    const patched = patchedObject(this.world, this.world.applicationRef(name), patch, 'argocd') as Application;
    return patched.status?.operationState?.operation ?? operation;
  }
}

function ignoresExtraneous(live: KubeObject | undefined): boolean {
  return Boolean(live?.metadata.annotations?.['argocd.argoproj.io/compare-options']?.includes('IgnoreExtraneous'));
}
