import { RetrackError } from '../common/errors.ts';
import { isTooDeep, MAX_NESTING } from '../common/files.ts';
import {
  isApplication,
  isCrd,
  isKind,
  isSecret,
  nameOf,
  refOf,
  type KubeObject,
  type ManagedFields,
  type Metadata,
} from '../common/kube-object.ts';
import { dig, isRecord } from '../common/values.ts';
import { NOTIFICATIONS_NAME, subscriptionsIn } from '../installation/notifications.ts';
import { subjectOf } from '../installation/operators/evidence.ts';
import { neededToForesee } from '../installation/operators/filters.ts';
import { mentionSkeleton, neededVerbatim } from '../installation/selectors/keep.ts';
import { fieldsOf } from '../installation/selectors/path.ts';
import { hitsIn, leadOf } from '../installation/selectors/scripts.ts';
import { maySpell } from '../installation/selectors/spelling.ts';
import { passingCause, type Application, type Operation } from '../tracking/application.ts';
import { digest, owns } from '../tracking/difference.ts';
import { LAST_APPLIED, TOOL, TRACKING_ID } from '../tracking/id.ts';
import { APPLICATION_SETS, leftoverIn, tagIn, withoutNote } from '../tracking/leftover.ts';
import { lastApplied } from '../tracking/marks.ts';
import { isCommitId, originsOf, repositoryKey, SETTING_WORDS, withoutCredentials } from '../tracking/sources.ts';

type Path = (string | number)[];
/** Whether a string is kept as it is, or else what stands for it where a token will not do. */
type Keep = (path: Path, text: string) => boolean | string;

const KEPT_ANNOTATIONS = /^(argocd\.argoproj\.io|meta\.helm\.sh|helm\.sh|sealedsecrets\.bitnami\.com)\//;
const KEPT_SETTINGS =
  /^(application\.(resourceTrackingMethod|instanceLabelKey)|installationID|globalProjects|resource\.(exclusions|inclusions|customizations(\.ignoreDifferences\..*)?))$/;
/** The parts of an Application that can hold values, commands or people's names. */
const PRIVATE_IN_APP = new Set([
  'source',
  'sources',
  'sourceHydrator',
  'manifests',
  'message',
  'summary',
  'initiatedBy',
]);

/** The settings of the controller and the repo server that decide whether an app's status shows a steady render. */
const CACHE_FLAG = /--(server-side-diff-enabled|repo-cache-expiration)([= ](true|false|(\d+[hms])+)(?!\S))?/;
const CACHE_VARIABLE = /^ARGOCD_(APPLICATION_CONTROLLER_SERVER_SIDE_DIFF|REPO_CACHE_EXPIRATION)$/;
const CACHE_KEY = /^(controller\.diff\.server\.side|reposerver\.repo\.cache\.expiration)$/;

const ADDRESS_FIELDS = ['path', 'chart', 'targetRevision', 'ref', 'valueFiles'];

export const ID_FIELDS = { 'f:metadata': { 'f:annotations': { [`f:${TRACKING_ID}`]: {} } } };

/**
 * Cuts objects down for a snapshot. A Secret loses its data. Elsewhere, passwords turn up in env values, Helm
 * parameters and ConfigMaps, so each string that no step reads becomes a numbered token. Equal strings get the same
 * token, which keeps every comparison as it was and tells nothing else.
 */
export class Redactor {
  readonly #tokens = new Map<string, string>();

  /** `owners` are the Applications in whose sources the new setting has to be committed. */
  constructor(
    private readonly labelKey: string,
    private readonly owners: Application[] = [],
  ) {}

  object(object: KubeObject): KubeObject {
    const { apiVersion, kind, metadata, ...body } = trimmed(object);
    const ref = refOf('', object);
    const bodiless = isSecret(ref) || isCrd(ref);
    const keep = isApplication(ref) ? this.#keptInApp(object.metadata) : verbatim(object, this.labelKey);
    return {
      apiVersion,
      kind,
      metadata: this.#metadata(object, keep),
      ...(bodiless ? {} : (this.#value(body, [], keep) as object)),
    };
  }

  /** An owner's sources keep their addresses, less credentials. Other apps show only which have the same repository. */
  #keptInApp({ name, namespace }: Metadata): Keep {
    const isOwner = this.owners.some(({ metadata }) => metadata.name === name && metadata.namespace === namespace);
    return (path, text) => {
      if (isVerbatimInApp(path, text)) return true;
      if (path[0] === 'metadata') return false;
      const field = fieldsOf(path).at(-1) ?? '';
      if (path.includes('valuesObject')) return false;
      if (field === 'targetRevision' && isCommitId(text)) return true;
      if (field === 'repoURL') {
        const key = repositoryKey(text);
        const shared = this.owners.flatMap(originsOf).some(({ repository }) => repositoryKey(repository) === key);
        return shared && withoutCredentials(text);
      }
      if (!isOwner) return false;
      if (ADDRESS_FIELDS.includes(field) && !path.includes('plugin')) {
        return withoutCredentials(text);
      }
      const word = SETTING_WORDS.exec(text)?.[0];
      return word !== undefined && `${word} ${this.#token(text)}`;
    };
  }

  #metadata(object: KubeObject, keep: Keep): Metadata {
    const { name, namespace, uid, deletionTimestamp, labels, annotations, ownerReferences, managedFields } =
      object.metadata;
    const applied = lastApplied(object);
    const value = (key: string, text: string): string => {
      if (KEPT_ANNOTATIONS.test(key)) return text;
      if (key !== LAST_APPLIED) return this.#value(text, ['metadata', 'annotations', key], keep) as string;
      if (!applied) return '';
      if (isTooDeep(text)) {
        const message = `The last-applied annotation of ${nameOf(refOf('', object))} is nested deeper than the limit of ${MAX_NESTING} levels.`;
        throw new RetrackError(message, 'Remove that annotation from the object, then try again.');
      }
      const { [LAST_APPLIED]: nested, ...rest } = applied.metadata.annotations ?? {};
      const flat = {
        ...applied,
        apiVersion: object.apiVersion,
        kind: object.kind,
        metadata: { ...applied.metadata, annotations: rest },
      };
      return JSON.stringify(this.object(flat));
    };
    const writers = managedFields?.map((entry) => writerOf(entry, this.labelKey));
    const kept = {
      name,
      namespace,
      uid,
      // With the dates of its writes, this tells a restored copy from what Argo CD wrote.
      creationTimestamp: writers && object.metadata.creationTimestamp,
      deletionTimestamp,
      labels,
      annotations:
        annotations &&
        Object.fromEntries(Object.entries(annotations).map(([key, text]) => [key, value(key, String(text))])),
      ownerReferences,
      managedFields: writers,
    };
    return Object.fromEntries(
      Object.entries(kept).filter(([, field]) => field !== undefined && field !== null),
    ) as unknown as Metadata;
  }

  #value(value: unknown, path: Path, keep: Keep): unknown {
    if (Array.isArray(value)) return value.map((item, index) => this.#value(item, [...path, index], keep));
    if (isRecord(value)) {
      return Object.fromEntries(
        Object.entries(value).map(([field, inner]) => [field, this.#value(inner, [...path, field], keep)]),
      );
    }
    if (typeof value === 'number' && path.some((field) => field === 'valuesObject' || field === 'values')) {
      // That a number is too large to be copied decides whether its app is synced.
      return Math.abs(value) > Number.MAX_SAFE_INTEGER ? 2 ** 53 : this.#token(String(value));
    }
    if (typeof value !== 'string') return value;
    const kept = keep(path, value);
    if (kept) return kept === true ? value : kept;
    const mentions = mentionSkeleton(value, this.labelKey);
    return mentions === undefined ? this.#token(value) : `${mentions} ${this.#token(value)}`;
  }

  #token(text: string): string {
    if (text === '') return text;
    const key = text.length > 100 ? digest(text) : text;
    if (!this.#tokens.has(key)) this.#tokens.set(key, `#${this.#tokens.size}`);
    return this.#tokens.get(key) as string;
  }
}

function isVerbatimInApp(path: Path, text: string): boolean {
  if (path[0] === 'metadata') return false;
  if (path.includes('info')) return text === TOOL || /^run \S+$/.test(text);
  if (path.includes('managedNamespaceMetadata') && path.includes('annotations')) return false;
  const isStall = path.at(-1) === 'message' && (STALLS.includes(text) || text === passingCause(text));
  return (
    isStall ||
    text === APPLICATION_SETS ||
    (text === TOOL && path.at(-1) === 'username') ||
    path.at(-1) === 'releaseName' ||
    !path.some((field) => PRIVATE_IN_APP.has(String(field)))
  );
}

function verbatim(object: KubeObject, labelKey: string): Keep {
  const ref = refOf('', object);
  const needed = neededVerbatim(object);
  const foresees = neededToForesee(object);
  const holdsSettings = (isKind(ref, '', 'ConfigMap') && ref.name === 'argocd-cm') || ref.kind === 'ArgoCD';
  return (path, text) => {
    const field = String(path.at(-1));
    if (ref.name === NOTIFICATIONS_NAME && field === 'subscriptions') {
      return JSON.stringify(subscriptionsIn(text) ?? [{}]);
    }
    // A live rehearsal asks Argo CD about each app only where its policy has a denial.
    if (
      (ref.name === 'argocd-rbac-cm' || (ref.kind === 'AppProject' && path[1] === 'roles')) &&
      text.includes('deny')
    ) {
      return 'deny';
    }
    const cacheSetting = keptOfCaches(object, path, text);
    if (cacheSetting) return cacheSetting;
    // Only the words before it show what this word of a command means, and those are redacted.
    const lead = maySpell(text, labelKey) && leadOf(object, path);
    if (lead && hitsIn(text, labelKey, lead).some(({ selectsApps }) => selectsApps)) {
      return mentionSkeleton(text, labelKey, lead) ?? false;
    }
    // A copy of an object's annotation has to be known for one in the snapshot too.
    const isCopy = path[0] === 'spec' && path.at(-2) === 'annotations';
    if (isCopy && field === LAST_APPLIED) return subjectOf(text);
    return (
      (isCopy && KEPT_ANNOTATIONS.test(field)) ||
      (path[0] === 'spec' && dig(object.metadata.labels, field) === text) ||
      needed(path) ||
      foresees(path, text) ||
      (holdsSettings && (KEPT_SETTINGS.test(field) || field === 'resourceTrackingMethod')) ||
      (ref.kind === 'ArgoCD' && path[1] === 'resourceIgnoreDifferences') ||
      (ref.kind === 'AppProject' &&
        /^(syncWindows|destinations|\w+Resource(White|Black)list)$/.test(String(path[1]))) ||
      (ref.kind === 'ApplicationSet' && path.join() === 'spec,strategy,type') ||
      (field === 'image' && ref.name.endsWith('application-controller')) ||
      // A manifest may give a quantity as a number, which the server stores as text.
      (path.at(-3) === 'resources' && /^[\d.]+$/.test(text))
    );
  };
}

function keptOfCaches(object: KubeObject, path: Path, text: string): boolean | string {
  if (object.kind === 'ConfigMap') return CACHE_KEY.test(String(path[1]));
  if (!/(application-controller|repo-server)$/.test(object.metadata.name) || path[3] !== 'containers') return false;
  const containers = dig(object, 'spec', 'template', 'spec', 'containers') as Record<string, unknown[]>[];
  const [container, list, index] = [Number(path[4]), String(path[5]), Number(path[6])];
  const entry = (offset: number): unknown => containers[container]?.[list]?.[index + offset];
  if (list === 'env') return CACHE_VARIABLE.test(String(dig(entry(0), 'name')));
  if (list !== 'args' && list !== 'command') return false;
  const withFlag = `${String(entry(-1))} ${text}`;
  return CACHE_FLAG.exec(text)?.[0] ?? CACHE_FLAG.exec(withFlag)?.[0] === withFlag;
}

const STALLS = ['blocked by sync window', 'Retrying attempt'];

/** Less the parts that are large and that nothing reads. */
function trimmed(object: KubeObject): KubeObject {
  if (!isApplication(refOf('', object))) {
    const { status, ...rest } = object;
    const { availableReplicas, completionTimestamp } = isRecord(status) ? status : ({} as Record<string, unknown>);
    return availableReplicas || completionTimestamp
      ? { ...rest, status: { availableReplicas, completionTimestamp } }
      : rest;
  }
  const application = withShortConditions(object as Application);
  const { status, operation } = application;
  const state = status?.operationState;
  const requested = operation && { operation: withShortTag(operation) };
  if (!status || !state) return { ...application, ...requested };
  // What an operation applied shows whether it has inherited from ours.
  const resources = leftoverIn(application) && state.syncResult?.resources;
  const message = STALLS.find((phrase) => state.message?.includes(phrase));
  const operationState = {
    ...state,
    message,
    operation: withShortTag(state.operation),
    syncResult: state.syncResult && {
      ...state.syncResult,
      resources: resources?.map(({ group, kind, name }) => ({ group, kind, name })),
    },
  };
  // Of the earlier deploys, only the revisions are read.
  const history = status.history?.map((entry, index, all) =>
    index < all.length - 1 ? { revision: entry.revision, revisions: entry.revisions } : entry,
  );
  return { ...object, ...requested, status: { ...status, history, operationState } };
}

/** A condition's message can quote a repository's address or a template. Only the words that tell its cause are kept. */
function withShortConditions(application: Application): Application {
  const conditions = application.status?.conditions?.map((condition) => ({
    ...condition,
    message: passingCause(condition.message ?? '') ?? condition.message,
  }));
  return conditions ? { ...application, status: { ...application.status, conditions } } : application;
}

/** The note in our tag can name a person. */
function withShortTag(operation: Operation): Operation {
  if (tagIn(operation) === undefined) return operation;
  return { ...operation, info: operation.info?.map(({ name, value }) => ({ name, value: withoutNote(value) })) };
}

/** A field manager, with no field but the mark that it holds. */
function writerOf(entry: ManagedFields, labelKey: string): ManagedFields {
  const writer = { manager: entry.manager, operation: entry.operation, time: entry.time };
  const label = owns(entry, ['metadata', 'labels', labelKey]) && {
    'f:metadata': { 'f:labels': { [`f:${labelKey}`]: {} } },
  };
  const mark = owns(entry, ['metadata', 'annotations', TRACKING_ID]) ? ID_FIELDS : label;
  return mark ? { ...writer, fieldsV1: mark } : writer;
}
