import pMap from 'p-map';
import { driftHazards, DRIFT_SETTINGS } from './hazards-drift.ts';
import { gitHazards } from './hazards-git.ts';
import { labelHazards } from './hazards-labels.ts';
import { ordinaryApps } from './hazards-ordinary.ts';

/**
 * Small apps that all fit in one lab, each holding one thing that a migration can get wrong.
 *
 * - `name`: the namespace of its objects, and the start of the name of any that is elsewhere.
 * - `arm(lab)`: builds it under label tracking.
 * - `harm`: the faults that the published runbook leaves.
 * - `apps`, `objects`, `findings`: the states and codes that a right run reports. A list allows any of its states.
 * - `blocker`, `fix(lab)`: the code that stops a run before the flip, and what its Fix has the team do.
 * - `labels`: the tracking label's value on objects that end with one. All others must lose it.
 */
export const hazards = [...ordinaryApps, ...labelHazards, ...driftHazards, ...gitHazards];

export const HAZARD_LAB = { remote: true, settings: DRIFT_SETTINGS };

export async function arm(lab, scenarios) {
  await pMap(scenarios, (scenario) => scenario.arm(lab), { concurrency: 8 });
  await lab.refreshAll();
  return lab.settle();
}

/** Whether the object `Kind/namespace/name` is part of a scenario. */
export function belongsTo({ name: scenario }, object) {
  const [, namespace, name] = object.split('/');
  return ['', 'argocd', 'team-a', 'team-b'].includes(namespace) ? name.startsWith(scenario) : namespace === scenario;
}
