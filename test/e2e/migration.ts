import { mkdtempSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { beforeAll, describe, expect, it } from 'vitest';
import { versionsOf } from '../lab/lab.ts';
import { judge } from '../oracle/judge.ts';
import { index, nameOf } from '../oracle/tracked.ts';
import { watchConduct } from './conduct.ts';
import { recordFixture } from './fixtures.ts';
import { expectExit } from './results.ts';

/** The part of a result that a rehearsal must foretell, less the apps in `except`. */
function outcomeOf({ json }, except = []) {
  const apps = json.apps.map(({ name, state }) => ({ name, state })).filter(({ name }) => !except.includes(name));
  const objects = json.objects.map(({ object, app, state }) => ({ object, app, state }));
  return {
    apps: apps.sort((a, b) => a.name.localeCompare(b.name, 'en')),
    objects: objects.sort((a, b) => nameOf(a.object).localeCompare(nameOf(b.object), 'en')),
  };
}

const stateFiles = (lab) =>
  readdirSync(lab.env.XDG_STATE_HOME, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => entry.name);

/** Takes a snapshot, and rehearses live and on the snapshot. */
async function rehearse(lab, command, args) {
  const before = await lab.settle();
  const filesBefore = stateFiles(lab);
  const file = join(mkdtempSync(join(lab.dir, 'snapshot-')), 'snapshot.json');

  const refreshed = [];
  const watch = await lab.api.watch('Application', ({ type, object: { metadata } }) => {
    if (type === 'MODIFIED' && metadata.annotations?.['argocd.argoproj.io/refresh']) refreshed.push(metadata.name);
  });
  const snapshot = await lab.cli(['snapshot', file]);
  const live = await lab.cli([...(command === 'run' ? ['rehearse'] : [command, '--dry-run']), ...args]);
  const offline =
    command === 'run' ? await lab.cli(['rehearse', '--snapshot', file, ...args], { env: { PATH: '' } }) : undefined;
  const rehearsal = { snapshot, live, offline, filesBefore, filesAfter: stateFiles(lab), state: await lab.state() };
  watch.destroy();
  return { before, rehearsal: { ...rehearsal, refreshed }, file };
}

/** The controller also compares an app with no request, at a time of its own, and notes only when. */
function withoutComparison(object) {
  if (object?.kind !== 'Application') return object;
  const managedFields = object.metadata.managedFields.filter(({ fieldsV1 }) => !fieldsV1['f:status']);
  return {
    ...object,
    metadata: { ...object.metadata, generation: 0, resourceVersion: '', managedFields },
    status: { ...object.status, reconciledAt: '' },
  };
}

/** Rehearses, and then runs the command for real. */
export async function rehearseAndRun(lab, name, { command = 'run', args = [], random = [] } = {}) {
  const first = await rehearse(lab, command, args);
  // A busy controller can finish a refresh late. A write of the rehearsal's own would come again.
  const isQuiet = isDeepStrictEqual(versionsOf(first.before), versionsOf(first.rehearsal.state));
  const { before, rehearsal, file } = isQuiet ? first : await rehearse(lab, command, args);

  const conduct = await watchConduct(lab);
  const result = await lab.cli([command, '--yes', ...args]);
  if (rehearsal.snapshot.exitCode === 0 && result.json) {
    recordFixture(name, file, 'outcome.json', {
      args: [command, ...args],
      exitCode: result.exitCode,
      random,
      ...outcomeOf(result),
    });
  }
  // Whatever auto-sync makes of the new state is part of the outcome.
  await lab.refreshAll();
  return { before, rehearsal, result, after: await lab.settle(), lapses: await conduct() };
}

export function expectHarmlessRehearsal({ before, rehearsal }) {
  expectExit(rehearsal.snapshot, 0);
  const [was, is] = [index(before), index(rehearsal.state)];
  const moved = [...is].filter(
    ([key, { object }]) => object.metadata.resourceVersion !== was.get(key)?.object.metadata.resourceVersion,
  );
  const movedIn = (state) => moved.map(([key]) => withoutComparison(state.get(key)?.object));
  expect(movedIn(is)).toEqual(movedIn(was));
  expect(rehearsal.refreshed).toEqual([]);
  expect(is.size).toBe(was.size);
  expect(rehearsal.filesAfter).toEqual(rehearsal.filesBefore);
}

/** `random` names the apps that render differently each time, whose state no rehearsal can know. */
export function expectForetold({ rehearsal: { live, offline }, result }, random = []) {
  expectExit(live, ...(random.length > 0 ? [0, result.exitCode] : [result.exitCode]));
  expect(outcomeOf(live, random)).toEqual(outcomeOf(result, random));
  if (offline) expect(outcomeOf(expectExit(offline, live.exitCode))).toEqual(outcomeOf(live));
}

/**
 * Describes one migration that nothing races, with the tests that every such migration must pass.
 * `more(migration)` adds its own; `migration` has `before`, `after`, `result`, `faults` and `lapses` once they run.
 *
 * - `name`: the fixture's folder. `arm()`: builds the installation.
 * - `skip`: whether this version of Argo CD lacks what the migration needs.
 * - `reset`: options for `lab.reset`, or false to go on from the lab's present state.
 * - `command`, `args`, `exitCode`: what is run, and how it must end. `judged`: options for the judge.
 */
export function describeMigration(title, lab, options, more = undefined) {
  const { name, arm, reset = {}, exitCode = 0, random, judged, skip = false } = options;
  describe.skipIf(skip)(title, () => {
    const migration = {} as Awaited<ReturnType<typeof rehearseAndRun>> & { faults: ReturnType<typeof judge> };

    beforeAll(async () => {
      if (reset) await lab.reset(reset);
      await arm?.();
      await lab.refreshAll();
      Object.assign(migration, await rehearseAndRun(lab, name, options));
      migration.faults = judge(migration.before, migration.after, judged);
    });

    it(`exits ${exitCode}`, () => void expectExit(migration.result, exitCode));
    it('leaves no fault', () => expect(migration.faults).toEqual([]));
    it('writes no project, lets no app sync itself, and gives argocd-cm back', () =>
      expect(migration.lapses).toEqual([]));
    it('is rehearsed without a write', () => expectHarmlessRehearsal(migration));
    it('ends as rehearsed', () => expectForetold(migration, random));
    more?.(migration);
  });
}
