import { isDeepStrictEqual } from 'node:util';
import { RetrackError } from '../../common/errors.ts';
import type { Finding } from '../../common/result.ts';
import { listSome, pluralise } from '../../common/text.ts';
import { freezeFindings } from '../../freeze/projects.ts';
import { lift, liftsFlipFreeze, look, readScene, type Kept, type Look } from '../../holds/release.ts';
import { HOLD_SORTS, holdFinding } from '../../holds/sorts.ts';
import { holdFindings, watched } from '../../holds/watch.ts';
import { findApp, listApps } from '../../installation/apps.ts';
import { findControlPlane, type ControlPlane } from '../../installation/control-plane.ts';
import { giveUpLease, heldBy, leaseHolder, takeLease } from '../../installation/lease.ts';
import { missingToRead, missingToWrite, requireAll } from '../../installation/permissions.ts';
import { frozenProjects, listProjects } from '../../installation/projects.ts';
import { nameOf } from '../../kube/object.ts';
import { printBare, type Print, type Suggestion } from '../../options/suggestion.ts';
import { bareResult } from '../../report/conclude.ts';
import type { Session } from '../../session/session.ts';
import { confirm } from '../../session/ui.ts';
import type { Checkpoint } from '../../state/checkpoint.ts';
import type { Result } from '../../state/output.ts';
import { readLastRun } from '../../state/reconcile.ts';
import type { Store } from '../../state/store.ts';
import { resourceRef, type App } from '../../tracking/app.ts';
import { autoSyncWork, isProject } from '../../tracking/auto-sync.ts';
import { holdsIn } from '../../tracking/windows.ts';
import { withSession, type Action } from '../invocation.ts';

const AFTER_FLIP =
  'This freeze is from a flip. An auto-sync app that renders differently since then, such as a chart with a random ' +
  'password, will be deployed at its next refresh. `resume` would find and hold those first.';

export const release: Action = (invocation) => {
  const { args, flags, print } = invocation;
  if (Boolean(flags.all) === args.length > 0) {
    throw new RetrackError(
      'Name the apps to release, or use --all, but not both.',
      '`argocd-retrack status` lists the holds.',
    );
  }
  return withSession(invocation, 'release', 'write', (session) =>
    releaseWindows(session, flags.all ? 'all' : args, print),
  );
};

/** It works from the cluster alone, and needs kubectl alone. */
export async function releaseWindows(
  session: Session,
  given: string[] | 'all',
  print: Print = printBare,
): Promise<Result> {
  const controlPlane = await findControlPlane(session);
  session.enter('release', ['windows', 'refresh']);
  requireAll([...(await missingToRead(controlPlane)), ...(await missingToWrite(controlPlane, false))]);
  const holder = await leaseHolder(controlPlane);
  if (holder) throw heldBy(holder);
  const store = session.openStore(controlPlane.identity);
  const [projects, { apps }] = await Promise.all([listProjects(controlPlane), listApps(controlPlane)]);
  const listed = watched(lastRun(store, controlPlane)?.holds, holdsIn(projects), apps).map(({ app }) => ({
    name: app,
  }));
  const wanted = given === 'all' ? given : given.map((text) => heldName(listed, text, controlPlane.namespace));
  if (listed.length === 0 && frozenProjects(projects).length === 0) {
    return { ...bareResult('release', 'ok'), summary: 'There is no hold and no freeze.' };
  }
  // A full disk must not stand between an operator and a freeze, so the journal is optional.
  session.journalTo(store, 'release', true);
  await takeLease(controlPlane);
  try {
    const seen = await look(controlPlane, wanted);
    const lost = listed
      .map(({ name }) => name)
      .filter((name) => (wanted === 'all' || wanted.includes(name)) && !seen.holds.some(({ app }) => app === name));
    const {
      outcome,
      summary,
      next = [],
      warnings = [],
    } = await askAndLift(controlPlane, store, wanted, { ...seen, lost });
    const left = await listProjects(controlPlane);
    const refusals = (found: Finding): Finding => {
      const refusal = found.code === 'app-held' && seen.kept.find(({ app }) => app === found.app);
      return refusal ? { ...holdFinding(refusal), message: `${refusal.app} stays held: ${refusal.because}.` } : found;
    };
    const holds = holdFindings(
      watched(lastRun(store, controlPlane)?.holds, holdsIn(left), seen.apps),
      left,
      seen.apps,
    ).map(refusals);
    return {
      ...bareResult('release', outcome),
      summary,
      findings: [...freezeFindings(left), ...holds, ...warnings],
      next: next.map(print),
    };
  } finally {
    await giveUpLease(session);
  }
}

/** With the apps whose holds have vanished, and whose release only acknowledges that. */
type Shown = Look & { lost: string[] };

interface Ended {
  outcome: 'ok' | 'attention';
  summary: string;
  next?: Suggestion[];
  warnings?: Finding[];
}

async function askAndLift(
  controlPlane: ControlPlane,
  store: Store,
  wanted: string[] | 'all',
  shown: Shown,
): Promise<Ended> {
  const { session } = controlPlane;
  const { kept } = shown;
  const asked = describe(shown);
  if (!asked) return { outcome: 'attention', summary: `Refused: ${staying(kept)}. Nothing was lifted.` };
  if (!(await confirm(session.ui, `Lift ${asked}?`, { briefing: briefing(controlPlane, shown) }))) {
    // Whether auto-sync should deploy is the operator's decision, so no command is offered that makes it for them.
    const deploys = liftsFlipFreeze(shown) || freedApps(shown).some((app) => mayDeploy(app, shown));
    const same = { command: 'release', ...(wanted === 'all' ? { flags: { all: true } } : { args: wanted }) };
    const instead = liftsFlipFreeze(shown) ? [{ command: 'resume' }] : [];
    const hint = deploys
      ? ' If you want what auto-sync would do, repeat the command, with --yes where it cannot ask.'
      : '';
    const next = deploys || session.options.accepted ? instead : [{ ...same, consent: 'shown' as const }];
    return { outcome: 'attention', summary: `Not confirmed. Nothing was lifted.${hint}`, next };
  }

  const now = { ...shown, ...(await readScene(controlPlane, wanted)) };
  requireAsShown(shown, now);
  forget(store, controlPlane, [
    ...shown.lost,
    ...[...shown.names].filter((name) => !kept.some(({ app }) => app === name)),
  ]);
  const warnings = await lift(controlPlane, now);
  if (kept.length === 0) return { outcome: 'ok', summary: `Lifted ${asked}.`, next: [{ command: 'status' }] };
  return { outcome: 'attention', summary: `Lifted ${asked}; ${staying(kept)}.`, warnings };
}

/** A checkpoint that cannot be read must not keep a hold or a freeze in place. */
function lastRun(store: Store, { identity }: ControlPlane): Checkpoint | undefined {
  const last = readLastRun(store, identity);
  return last.is === 'known' ? last.value : undefined;
}

/** Takes these holds off the checkpoint's list, so that they do not pass for vanished. */
function forget(store: Store, controlPlane: ControlPlane, names: string[]): void {
  const checkpoint = lastRun(store, controlPlane);
  if (!checkpoint?.holds?.some(({ app }) => names.includes(app))) return;
  try {
    store.save({ ...checkpoint, holds: checkpoint.holds.filter(({ app }) => !names.includes(app)) }, true);
  } catch (error) {
    if (!(error instanceof RetrackError)) throw error;
    controlPlane.session.ui.detail(`\`status\` will report these holds as vanished: ${error.message}`);
  }
}

/** The question may have waited for a long time. */
function requireAsShown(shown: Look, now: Look): void {
  const gist = ({ thaws, holds, apps, names }: Look): unknown => [
    thaws.toSorted(),
    new Set(holds),
    new Set(
      apps
        .filter(({ name }) => names.has(name))
        .map((app) => [app.revision, app.specDigest, app.busy, autoSyncWork(app)]),
    ),
  ];
  if (isDeepStrictEqual(gist(shown), gist(now))) return;
  throw new RetrackError(
    'The holds, the freeze or what auto-sync would do have changed since they were shown. Nothing was lifted.',
    'Run the command again, and read what it shows now.',
  );
}

/** What is lifted, in words. It is empty if nothing is. */
function describe({ names, thaws, kept, lost }: Shown): string {
  const holds = [...names].filter((name) => !kept.some(({ app }) => app === name)).length;
  return [
    holds > 0 && pluralise(holds, 'hold'),
    lost.length > 0 && `the report of ${pluralise(lost.length, 'vanished hold')}`,
    thaws.length > 0 && `the freeze on ${pluralise(thaws.length, 'project')}`,
  ]
    .filter(Boolean)
    .join(' and ');
}

const staying = (kept: Kept[]): string =>
  `${listSome(kept.map(({ app }) => app))} ${kept.length === 1 ? 'stays' : 'stay'} held`;

/** The apps whose holds go, and those in which the end of a freeze lets auto-sync act. */
function freedApps({ apps, names, thaws, kept }: Look): App[] {
  return apps.filter(
    (app) =>
      !kept.some((one) => one.app === app.name) &&
      (names.has(app.name) || (thaws.includes(app.project) && (app.busy || autoSyncWork(app).length > 0))),
  );
}

/** An AppProject is OutOfSync over our own windows, which is no deployment. */
function mayDeploy(app: App, { stale }: Look): boolean {
  if (app.busy) return true;
  return (
    app.automated !== undefined &&
    (stale.has(app.name) || !app.compared || autoSyncWork(app).some((entry) => !isProject(entry)))
  );
}

function briefing(controlPlane: ControlPlane, scene: Shown): string[] {
  const { kept, lost, stale, thaws } = scene;
  const going = scene.holds.filter(({ app }) => scene.names.has(app) && !kept.some((one) => one.app === app));
  return [
    `In ${controlPlane.context}/${controlPlane.namespace}, without ${describe(scene)}:`,
    ...freedApps(scene).flatMap((app) => [
      consequence(app, stale),
      ...(app.busy
        ? [
            `  ${app.name}: an operation is waiting and will run, perhaps at the newest commit${app.parked ? ', or deploy nothing' : ''}`,
          ]
        : []),
    ]),
    ...(thaws.length > 0
      ? ['  The other apps under the freeze were not compared again, so what auto-sync will do to them is not known.']
      : []),
    ...lost.map((name) => `The hold on ${name} is gone already. It will not be reported or put back any more.`),
    ...going.map(({ app, reason }) => `${app} was held because ${HOLD_SORTS[reason].because}.`),
    ...kept.map(({ app, because }) => `${app} stays held: ${because}.`),
    ...(liftsFlipFreeze(scene) ? [AFTER_FLIP] : []),
  ];
}

function heldName(held: { name: string }[], text: string, namespace: string): string {
  const found = findApp(held, text, namespace);
  if (found) return found.name;
  throw new RetrackError(
    `${text} is not held.`,
    held.length > 0
      ? `Held are: ${listSome(
          held.map(({ name }) => name),
          10,
        )}.`
      : 'No app is. `release --all` lifts a freeze.',
  );
}

function consequence(app: App, stale: Set<string>): string {
  if (app.automated && stale.has(app.name)) {
    return `  ${app.name}: Argo CD did not compare it when asked, so what auto-sync will do is not known`;
  }
  if (app.automated && !app.compared) return `  ${app.name}: Argo CD cannot compare it; auto-sync may act once it can`;
  const work = autoSyncWork(app);
  const names = (pruned: boolean): string =>
    listSome(
      work
        .filter(({ requiresPruning }) => Boolean(requiresPruning) === pruned)
        .map((resource) => nameOf(resourceRef('', resource))),
      10,
    );
  const actions = [names(false) && `apply ${names(false)}`, names(true) && `prune ${names(true)}`].filter(Boolean);
  if (actions.length > 0) return `  ${app.name}: auto-sync will ${actions.join(' and ')}`;
  return `  ${app.name}: auto-sync ${app.automated && app.syncStatus !== 'Synced' ? 'will sync it at its next commit' : 'has nothing to do'}`;
}
