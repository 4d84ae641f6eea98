import { isDeepStrictEqual } from 'node:util';
import { isApplication, keyOf, lookUp, nameOf } from '../common/kube-object.ts';
import { listSome } from '../common/text.ts';
import { about, type Finding } from '../findings/finding.ts';
import { withItems, type Facts } from '../installation/inventory/inventory.ts';
import { trackedItems } from '../installation/inventory/items.ts';
import { unmarked } from '../installation/inventory/work.ts';
import { amongTypes, type Hit } from '../installation/selectors/scripts.ts';
import { LEGACY_KEY, SHARED_KEY } from '../tracking/id.ts';
import { finding } from './codes/index.ts';
import { changesIfUndeclared, expectedChanges, type ItemChange } from './label-changes.ts';
import { listed } from './objects.ts';
import { fitFixes } from './selectors/fixes.ts';
import type { GrepHit } from './selectors/grep.ts';
import { labelCopies } from './selectors/simulate.ts';

/** What reads or copies the tracking marks without being a selector. `inFiles` is what `--grep` has found. */
export function mentionFindings(facts: Facts, changes: ItemChange[], inFiles: GrepHit[]): Finding[] {
  const { goal, labelKey } = facts;
  const labelGoes = goal.method === 'annotation' && changes.length > 0;
  return fitFixes(facts, [
    ...(labelGoes && labelKey === LEGACY_KEY ? [finding('legacy-label-key', `The label key is ${LEGACY_KEY}.`)] : []),
    ...(goal.method === 'annotation' ? inText(facts, changes, inFiles) : []),
    ...copiedAnnotations(facts),
    // Under the shared key, operators write the owner's name for reasons of their own.
    ...(labelGoes && labelKey !== SHARED_KEY ? copiedLabels(facts, changes) : []),
    ...changes.flatMap((change) => newIdentities(facts, change)),
  ]);
}

/** The scripts that break by what Git declares, and did not by what was inferred of it. */
export function misjudgedScripts(facts: Facts, changes: ItemChange[], inFiles: GrepHit[]): Finding[] {
  const hits = [...facts.selectorIndex.mentions, ...inFiles];
  const isInferred = facts.labelKey === SHARED_KEY && hits.some(({ types }) => types);
  if (!isInferred || facts.goal.method !== 'annotation') return [];
  const broken = (some: Facts, by: ItemChange[]): Finding[] =>
    inText(some, by, inFiles).filter(({ code }) => code === 'script-selects-apps');
  const unread: Facts = { ...facts, declared: new Map() };
  const foreseen = broken(unread, expectedChanges(unread));
  return fitFixes(
    facts,
    broken(facts, changes).filter((found) => !foreseen.some((one) => isDeepStrictEqual(one, found))),
  );
}

/** These keep a copy of the script that they were started with, which no fix in Git changes. */
const RECORDS_OF_RUNS = ['Workflow', 'TaskRun', 'PipelineRun'];

function inText(facts: Facts, changes: ItemChange[], inFiles: GrepHit[]): Finding[] {
  const lostByTypes = new Map<string | undefined, Set<string | undefined>>();
  const breaks = ({ selectsApps, types, value }: Partial<Hit>): boolean => {
    if (!selectsApps) return false;
    // Charts come with scripts that give kubectl the shared key and the name of their release, which Git declares.
    const isShared = types !== undefined && facts.labelKey === SHARED_KEY;
    const some = (): Facts => ofTypes(facts, types);
    const lost = lostByTypes.get(types) ?? (isShared ? lostByAll(some(), changes) : lostByAny(some()));
    lostByTypes.set(types, lost);
    return value === undefined ? !isShared && lost.size > 0 : lost.has(value);
  };
  const say = (hit: Partial<Hit>, subject: string, what: string, details: Partial<Finding>): Finding[] => {
    if (breaks(hit) && !RECORDS_OF_RUNS.includes(details.object?.kind ?? '')) {
      return [finding('script-selects-apps', `${subject} selects ${hit.types ?? 'apps'} by ${what}.`, details)];
    }
    // After the flip, a script that asks for one value is judged by what Git declares, and nothing is left to know.
    const isSettled = !facts.flips && hit.value !== undefined;
    return isSettled || (details.object && !isInDoubt)
      ? []
      : [finding('key-mentioned', `${subject} has ${what}.`, details)];
  };
  // Objects lack the shared key for many reasons, but a key of Argo CD's own only for want of label tracking.
  const { labelKey } = facts;
  const isInDoubt =
    changes.length > 0 || (labelKey !== SHARED_KEY && trackedItems(facts).some(({ labels }) => !(labelKey in labels)));
  return [
    ...facts.selectorIndex.mentions.flatMap(({ object, path, line, spelling, ...hit }) =>
      say(hit, nameOf(object), `${spelling} in ${path}${line ? `, line ${line}` : ''}`, {
        ...listed(facts, object),
        line,
      }),
    ),
    ...inFiles.flatMap(({ file, line, spelling, ...hit }) => say(hit, `${file}:${line}`, spelling, { file, line })),
  ];
}

function ofTypes(facts: Facts, types: string | undefined): Facts {
  if (types === undefined) return withItems(facts, isApplication);
  const isMeant = amongTypes(types);
  return { ...facts, items: facts.items.filter(({ kind }) => isMeant(kind)) };
}

/**
 * The values of the label by which one of these objects is not found, now or after its next sync. A label counts as
 * declared only once Argo CD has shown that.
 */
function lostByAny(facts: Facts): Set<string | undefined> {
  const unfound = trackedItems(facts).filter(({ app, labels }) => labels[facts.labelKey] !== app?.instance);
  const going = changesIfUndeclared(facts).map(({ labels }) => labels[facts.labelKey]);
  return new Set([...unfound.map(({ app }) => app?.instance), ...going]);
}

/** The names of their apps by which none of these objects is expected to be found. */
function lostByAll(facts: Facts, changes: ItemChange[]): Set<string | undefined> {
  const afterwards = new Map(changes.map(({ item, after }) => [item, after]));
  const kept = new Set(
    facts.items.map((item) => (afterwards.has(item) ? afterwards.get(item) : item.labels[facts.labelKey])),
  );
  return new Set(trackedItems(facts).flatMap(({ app }) => (app && !kept.has(app.instance) ? app.instance : [])));
}

/** Where a reaction is foreseen, that is a blocker. These are about operators that are known not to copy our annotations. */
function copiedAnnotations(facts: Facts): Finding[] {
  return unmarked(facts).flatMap((item) => {
    const { workloads: related = [], annotations } = lookUp(facts.copies, item.ref) ?? {};
    if (!annotations?.size || lookUp(facts.foreseen, item.ref)?.id) return [];
    const message = `The annotations of ${nameOf(item.ref)} are copied into the pods of ${listSome(related.map(nameOf))}.`;
    return finding('annotations-copied', message, { ...about(item), related });
  });
}

function copiedLabels(facts: Facts, changes: ItemChange[]): Finding[] {
  return labelCopies(facts.selectorIndex, changes).flatMap(({ owner, copy }) => {
    if (facts.foreseen.get(keyOf(owner))?.label) return [];
    const message = `${nameOf(copy)} repeats the label of its owner ${nameOf(owner)}.`;
    return finding('label-copied', message, { ...listed(facts, owner), related: [copy] });
  });
}

function newIdentities({ selectorIndex, goal }: Facts, { ref, item, guessed }: ItemChange): Finding[] {
  const identities = selectorIndex.identitiesOf(ref);
  if (identities === 0) return [];
  const held = identities === 1 ? '1 Cilium identity' : `${identities} Cilium identities`;
  const message = `The label of ${nameOf(ref)} is part of ${held}, so its pods will get new ones${guessed ? ', unless Git declares it' : ''}.`;
  // Under annotation+label Argo CD overwrites what Git declares.
  const fix = goal.method !== 'annotation' && { fix: 'Migrate at a quiet time.' };
  return [finding('cilium-identities-change', message, { ...about(item), ...fix })];
}
