import { pluralise } from '../common/text.ts';
import type { Finding } from '../findings/finding.ts';
import type { Facts } from '../installation/inventory/inventory.ts';
import { trackedItems } from '../installation/inventory/items.ts';
import type { Scan } from '../installation/inventory/scan.ts';
import { unmarked } from '../installation/inventory/work.ts';
import { stageWords } from '../state/options/run-options.ts';
import type { App } from '../tracking/app.ts';
import { IGNORE_KEY } from '../tracking/ignore-rule.ts';
import { describeRung, movesLeft } from '../tracking/ladder.ts';
import { INSTALLATION_ID_KEY } from '../tracking/settings.ts';

const NEVER =
  "Everyone can deploy throughout. It will not deploy a commit, revert drift, run a hook, prune anything, or edit an app's spec.";

/** What a run has ahead of it, beyond what the objects show. */
export interface Outline {
  /** The owner of argocd-cm makes its changes. */
  hasOwner: boolean;
  labelKept: boolean;
  isFinished: boolean;
  /** The apps that get a turn now, and those that are left for another stage. */
  due: App[];
  later: App[];
}

/** What the gate tells the operator of the writes to come, in their order. */
export function gateBriefing(facts: Facts, outline: Outline, notifications: Finding[]): string[] {
  if (outline.isFinished && outline.due.length === 0) {
    const traces = tracesToRemove(facts);
    return [`${traces ? `It will remove ${traces}.` : 'Every app is finished.'} It will deploy nothing.`];
  }
  const clusters = facts.clusters.map(({ name, context }) =>
    context === undefined ? name : `${name} (context ${context})`,
  );
  const stage = stageWords(facts.choices);
  return [
    `Clusters: ${clusters.join(', ')}`,
    'It will write, in this order:',
    ...writes(facts, outline).map((line) => `  - ${line}`),
    stage &&
      `It syncs and relabels only the apps of ${stage}, and leaves ${pluralise(outline.later.length, 'app')} for later. The ignore rule stays in until the last stage.`,
    ...notifications.map(({ message }) => message),
    NEVER,
  ].filter(Boolean);
}

function writes(facts: Facts, { hasOwner, labelKept, due }: Outline): string[] {
  const { settings, goal, labelKey, direction, choices } = facts;
  const lacking = unmarked(facts).length;
  const mayProbe = facts.flips && !labelKept && facts.apps.some(({ automated }) => automated);
  const where = hasOwner ? 'argocd-cm, by a commit of yours:' : 'argocd-cm:';
  const moves = movesLeft(settings, goal).map((move) => {
    const id = goal.installationId !== undefined && INSTALLATION_ID_KEY in move.data;
    return { move, line: `${where} ${describeRung(move)}${id ? `, and installationID ${goal.installationId}` : ''}` };
  });
  const last = Object.keys(moves.at(-1)?.move.data ?? {}).join() === IGNORE_KEY ? moves.pop() : undefined;
  const names = { id: 'the tracking id', label: labelKey };
  const syncs = {
    all: `a sync of one unchanged object in each of up to ${pluralise(due.length, 'app')}, as proof`,
    canary: 'a sync of one canary app',
    none: undefined,
  };
  const tidying = {
    id: [`the tracking id removed from ${pluralise(trackedItems(facts).length, 'object')}`],
    label: [syncs[choices.sync], goal.method === 'annotation' && `${labelKey} removed, unless Git declares it`],
  };
  return [
    mayProbe && 'a temporary copy of each auto-sync app that may render at random, which is never synced',
    lacking > 0 && `${names[labelKept ? 'label' : direction.comes]} on ${pluralise(lacking, 'object')}`,
    ...moves.map(({ line }) => line),
    ...(labelKept ? [] : tidying[direction.goes]),
    last && `${last.line}, with the ignore rule taken out`,
  ].filter((line) => typeof line === 'string');
}

/** What earlier runs have left behind, in words. It is empty if there is nothing. */
export function tracesToRemove({ apps, probes }: Scan): string {
  const records = apps.filter(({ leftover }) => leftover).length;
  const traces = [
    records > 0 && `the record of a partial sync from the status of ${pluralise(records, 'app')}`,
    probes.length > 0 && 'the probes that a killed run has left',
  ];
  return traces.filter(Boolean).join(', and ');
}
