import { kindName, nameOf, refOf, type KubeObject } from '../../common/kube-object.ts';
import { dig, isRecord } from '../../common/values.ts';
import type { Trace, TracedFamily } from '../../state/reactions.ts';
import { digest } from '../../tracking/difference.ts';
import { INSTALLATION_ID, LAST_APPLIED, TRACKING_ID } from '../../tracking/id.ts';

const PARTS = ['template', 'data', 'replicas', 'spec'] as const;

/** Checkpoints store these words, as the sorts of change that happen anyway. */
const CHANGES = {
  template: 'got a new pod template',
  data: 'got new data',
  replicas: 'got a new replica count',
  spec: 'got a new spec',
  written: 'was written',
  replaced: 'was replaced',
  deleted: 'was deleted',
  created: 'was created',
  unread: 'could not be read again',
};

/** An object as far as a reaction would show in it. Only its `Trace` may be stored, since it has digests of Secrets. */
export interface Fingerprint extends Trace {
  /** Absent where only its metadata was read. */
  parts?: Record<(typeof PARTS)[number], string | undefined>;
}

/** A custom object, and all that it owns directly or through others. */
export interface Family {
  owner: Fingerprint;
  owned: Fingerprint[];
}

export interface Change {
  name: string;
  what: keyof typeof CHANGES;
  remark?: string;
  /** It was written, and its content before that is not known. */
  unsure?: boolean;
}

const WORKLOADS = ['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps', 'ReplicaSet.apps'];
const JOBS = ['Job.batch', 'CronJob.batch'];
const LASTING = [...WORKLOADS, 'Secret', 'ConfigMap', 'Service', 'PersistentVolumeClaim'];

const kindOf = (object: KubeObject): string => kindName(refOf('', object));

/** Whether Kubernetes itself makes what an object of this kind owns. */
export const isWorkload = (kind: string): boolean => WORKLOADS.includes(kind) || JOBS.includes(kind);

export interface Parent {
  object: KubeObject;
  print: Fingerprint;
}

export function fingerprint(object: KubeObject, whole: boolean, labelKey: string, parent?: Parent): Fingerprint {
  const kind = kindOf(object);
  const { uid = '', resourceVersion, deletionTimestamp } = object.metadata;
  const above = parent ? kindOf(parent.object) : '';
  const routine = parent !== undefined && (JOBS.includes(above) || isScheduled(parent.object, object));
  const derived = routine || WORKLOADS.includes(above) || parent?.print.derived;
  const rolling = WORKLOADS.includes(above) && (parent?.print.unwell || isAutoscaled(parent?.object));
  const passing = routine || rolling || parent?.print.passing || Boolean(deletionTimestamp) || hasEnded(object);
  // A pod's spec changes only as it is scheduled or debugged. It is replaced for any other change.
  const hasContent = !derived && kind !== 'Pod';
  const generation = dig(object, 'metadata', 'generation');
  return {
    name: nameOf(refOf('', object)),
    // To all purposes an object is gone once its deletion has begun.
    uid: deletionTimestamp ? `${uid} deleted` : uid,
    version: hasContent ? String(typeof generation === 'number' ? generation : resourceVersion) : '',
    unwell: (whole && isUnwell(object)) || undefined,
    passing: passing || undefined,
    derived: derived || Boolean(deletionTimestamp) || undefined,
    parts: whole && hasContent ? partsOf(object, labelKey) : undefined,
  };
}

export function traceOf({ owner, owned }: Family): TracedFamily {
  const trace = ({ parts, ...rest }: Fingerprint): Trace => rest;
  return { owner: trace(owner), owned: owned.map(trace) };
}

function partsOf(object: KubeObject, labelKey: string): Fingerprint['parts'] {
  const { apiVersion, kind, metadata, status, operation, data, binaryData, spec, ...rest } = object;
  const { replicas, ...others } = isRecord(spec) ? spec : { spec };
  const marks = [labelKey, TRACKING_ID, INSTALLATION_ID, LAST_APPLIED];
  const templates: unknown[] = [];
  const body = withoutCopies({ ...rest, spec: others }, marks, templates);
  return {
    template: digest(templates),
    data: digest([data, binaryData]),
    replicas: isAutoscaled(object) ? undefined : digest(replicas),
    spec: digest(body),
  };
}

/** A value less its pod templates, which are set aside whole, and less the marks that were copied anywhere else. */
function withoutCopies(value: unknown, marks: string[], templates: unknown[], field = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutCopies(item, marks, templates));
  if (!isRecord(value)) return value;
  if (Array.isArray(dig(value, 'spec', 'containers'))) return void templates.push(value);
  const isMetadata = /(labels|annotations)$/i.test(field) && field !== 'matchLabels';
  const entries = Object.keys(value)
    .sort()
    .filter((key) => !(isMetadata && marks.includes(key)))
    .map((key) => [key, withoutCopies(value[key], marks, templates, key)])
    .filter(([, inner]) => inner !== undefined);
  return entries.length > 0 || !(isMetadata || /metadata$/i.test(field)) ? Object.fromEntries(entries) : undefined;
}

function isAutoscaled(object: KubeObject | undefined): boolean {
  return object?.metadata.managedFields?.some(({ subresource }) => subresource === 'scale') ?? false;
}

/** Whether the owner has a schedule, and this is the sort of thing that one makes: a Job, a backup or the like. */
function isScheduled({ spec }: KubeObject, object: KubeObject): boolean {
  const lasts = LASTING.includes(kindOf(object)) || dig(object, 'spec', 'restartPolicy') === 'Always';
  return !lasts && isRecord(spec) && Object.keys(spec).some((field) => /^(cron|schedules?$)/i.test(field));
}

function hasCondition(object: KubeObject, types: string[], holds: boolean): boolean {
  const conditions = dig(object, 'status', 'conditions');
  return (
    Array.isArray(conditions) &&
    conditions.some((one) => types.includes(String(dig(one, 'type'))) && (dig(one, 'status') === 'True') === holds)
  );
}

function hasEnded(object: KubeObject): boolean {
  if (kindOf(object) === 'Job.batch') return hasCondition(object, ['Complete', 'Failed'], true);
  return kindOf(object) === 'Pod' && ['Succeeded', 'Failed'].includes(String(dig(object, 'status', 'phase')));
}

/** By the conventions of Kubernetes. An object that follows none of them counts as well. */
function isUnwell(object: KubeObject): boolean {
  const status = (field: string): unknown => dig(object, 'status', field);
  const observed = status('observedGeneration');
  const wanted = dig(object, 'spec', 'replicas') ?? status('desiredNumberScheduled');
  const short = Number(status('readyReplicas') ?? status('numberReady') ?? 0) < Number(wanted);
  const updated = status('updatedReplicas') ?? status('updatedNumberScheduled');
  const rolls = Number(updated) < Number(status('replicas') ?? wanted);
  return (
    Number(observed) < Number(dig(object, 'metadata', 'generation')) ||
    (WORKLOADS.includes(kindOf(object)) && observed !== undefined && (short || rolls)) ||
    hasCondition(object, ['Ready', 'Available', 'Healthy'], false) ||
    hasCondition(object, ['Degraded', 'Failed', 'Stalled'], true) ||
    /^(Pending|Progressing|Degraded|Failed|Error)$/.test(String(status('phase')))
  );
}

/** How one object has changed. Copied metadata and a new status are no change. */
export function changeOf(before: Fingerprint, after: Fingerprint): Change | undefined {
  const { name, parts } = before;
  if (!parts || !after.parts) {
    return before.version === after.version ? undefined : { name, what: 'written', unsure: true };
  }
  const part = PARTS.find((one) => parts[one] && after.parts?.[one] && parts[one] !== after.parts[one]);
  return part && { name, what: part };
}

/** What has changed among the things that an object owns, less what is known to come and go by itself. */
export function changesIn(before: Family, after: Family): Change[] {
  const now = new Map(after.owned.map((thing) => [thing.uid, thing]));
  const earlier = new Set(before.owned.map(({ uid }) => uid));
  const created = after.owned.filter(({ uid }) => !earlier.has(uid));
  const changes = before.owned.flatMap((thing): Change | [] => {
    const { name, uid, passing } = thing;
    const same = now.get(uid);
    if (same) return changeOf(thing, same) ?? [];
    if (thing.loose) return { name, what: 'template' };
    // A Deployment deletes its old ReplicaSets.
    if (passing || (thing.derived && name.startsWith('ReplicaSet/'))) return [];
    const replaced = created.some((other) => other.name === name && !other.uid.startsWith(uid));
    return { name, what: replaced ? 'replaced' : 'deleted' };
  });
  const added = created.filter(({ name, derived }) => !derived && !changes.some((change) => change.name === name));
  return [...changes, ...added.map(({ name, loose }): Change => ({ name, what: loose ? 'template' : 'created' }))];
}

/** What two changes to different objects of one kind have in common. */
export const sortOfChange = ({ name, what }: Change): string => `${name.split('/')[0]} ${CHANGES[what]}`;

export const describeChange = ({ name, what, remark = '' }: Change): string => `${name} ${CHANGES[what]}${remark}`;

export const losesData = ({ name, what }: Change): boolean =>
  what !== 'created' && /^(Secret|ConfigMap|PersistentVolumeClaim)\//.test(name);

/** Whether a rollout that was under way would explain this change. */
export const isOfRollout = ({ name, what }: Change): boolean => name.startsWith('Pod/') || what === 'replicas';

/** In what ways a family is less healthy than it was. Pods are counted, since new ones have other names. */
export function healthLost(before: Family, after: Family): string[] {
  const isPod = ({ name }: Trace): boolean => name.startsWith('Pod/');
  const wasUnwell = new Set([before.owner, ...before.owned].flatMap(({ name, unwell }) => (unwell ? name : [])));
  const lost = [after.owner, ...after.owned]
    .filter((thing) => thing.unwell && !thing.derived && !isPod(thing) && !wasUnwell.has(thing.name))
    .map(({ name }) => `${name} is not ready`);
  const ready = ({ owned }: Family): number => owned.filter((pod) => isPod(pod) && !pod.unwell && !pod.passing).length;
  return lost.length === 0 && ready(after) < ready(before)
    ? [`${ready(after)} of its pods are ready, and ${ready(before)} were`]
    : lost;
}
