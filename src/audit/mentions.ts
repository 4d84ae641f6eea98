import { keyOf, lookUp, nameOf } from '../common/kube-object.ts';
import { listSome } from '../common/text.ts';
import { about, type Finding } from '../findings/finding.ts';
import type { Facts } from '../installation/inventory/inventory.ts';
import { trackedItems } from '../installation/inventory/items.ts';
import { unmarked } from '../installation/inventory/work.ts';
import { LEGACY_KEY, SHARED_KEY } from '../tracking/id.ts';
import { finding } from './codes/index.ts';
import { isChildApp, type ItemChange } from './label-changes.ts';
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
    ...(goal.method === 'annotation' ? inCluster(facts, changes) : []),
    ...(goal.method === 'annotation' ? inFiles.map(inFile) : []),
    ...copiedAnnotations(facts),
    // Under the shared key, operators write the owner's name for reasons of their own.
    ...(labelGoes && labelKey !== SHARED_KEY ? copiedLabels(facts, changes) : []),
    ...changes.flatMap((change) => newIdentities(facts, change)),
  ]);
}

/** These keep a copy of the script that they were started with, which no fix in Git changes. */
const RECORDS_OF_RUNS = ['Workflow', 'TaskRun', 'PipelineRun'];

function inCluster(facts: Facts, changes: ItemChange[]): Finding[] {
  const children = trackedItems(facts).filter(isChildApp);
  const areUnlabelled = children.length > 0 && children.every(({ labels }) => !(facts.labelKey in labels));
  const breaks = areUnlabelled || changes.some(isChildApp);
  return facts.selectorIndex.mentions.flatMap(({ object, path, line, spelling, ...mention }) => {
    const selectsApps = mention.selectsApps && breaks && !RECORDS_OF_RUNS.includes(object.kind);
    if (!selectsApps && changes.length === 0) return [];
    const message = `${nameOf(object)} ${selectsApps ? 'selects apps by' : 'has'} ${spelling} in ${path}${line ? `, line ${line}` : ''}.`;
    return finding(selectsApps ? 'script-selects-apps' : 'key-mentioned', message, { ...listed(facts, object), line });
  });
}

function inFile({ file, line, spelling, selectsApps }: GrepHit): Finding {
  return selectsApps
    ? finding('script-selects-apps', `${file}:${line} selects apps by ${spelling}.`, { file, line })
    : finding('key-mentioned', `${file}:${line} has ${spelling}.`, { file, line });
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
