import { isDeepStrictEqual } from 'node:util';
import { RetrackError } from '../../common/errors.ts';
import type { Finding } from '../../common/result.ts';
import { listSome, pluralise } from '../../common/text.ts';
import { freezeFindings } from '../../freeze/projects.ts';
import {
  compareAfresh,
  keptOthers,
  keptOwners,
  lift,
  liftsFlipFreeze,
  ownersIn,
  readScene,
  type Kept,
  type Scene,
} from '../../holds/release.ts';
import { HOLD_SORTS, holdFinding } from '../../holds/sorts.ts';
import { findApp } from '../../installation/apps.ts';
import { findControlPlane, type ControlPlane } from '../../installation/control-plane.ts';
import { giveUpLease, heldBy, leaseHolder, takeLease } from '../../installation/lease.ts';
import { missingToRead, missingToWrite, requireAll } from '../../installation/permissions.ts';
import { listProjects } from '../../installation/projects.ts';
import { nameOf } from '../../kube/object.ts';
import { printBare, type Print, type Suggestion } from '../../options/suggestion.ts';
import { bareResult } from '../../report/conclude.ts';
import type { Session } from '../../session/session.ts';
import { confirm } from '../../session/ui.ts';
import type { Result } from '../../state/output.ts';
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
  const held = holdsIn(await listProjects(controlPlane)).map(({ app }) => ({ name: app }));
  const wanted = given === 'all' ? given : given.map((text) => heldName(held, text, controlPlane.namespace));
  const scene = await readScene(controlPlane, wanted);
  if (scene.names.size === 0 && scene.thaws.length === 0) {
    return { ...bareResult('release', 'ok'), summary: 'There is no hold and no freeze.' };
  }
  const end = async (
    outcome: 'ok' | 'attention',
    summary: string,
    next: Suggestion[],
    kept: Kept[] = [],
    warnings: Finding[] = [],
  ) => {
    const left = await listProjects(controlPlane);
    const holds = holdsIn(left).map((hold) => {
      const refusal = kept.find(({ app }) => app === hold.app);
      if (!refusal) return holdFinding(hold);
      return { ...holdFinding(refusal), message: `${hold.app} stays held: ${refusal.because}.` };
    });
    const findings = [...freezeFindings(left), ...holds, ...warnings];
    return { ...bareResult('release', outcome), summary, findings, next: next.map(print) };
  };

  const foreseen = await keptOthers(controlPlane, scene, []);
  const asked = describe(scene, foreseen);
  if (!asked) return end('attention', `Refused: ${staying(foreseen)}. Nothing was written.`, [], foreseen);
  if (!(await confirm(session.ui, `Lift ${asked}?`, { briefing: briefing(controlPlane, scene, foreseen) }))) {
    // Whether auto-sync should deploy is the operator's decision, so no command is offered that makes it for them.
    const deploys = liftsFlipFreeze(scene) || freedApps(scene, foreseen).some(mayDeploy);
    const same = { command: 'release', ...(wanted === 'all' ? { flags: { all: true } } : { args: wanted }) };
    const instead = liftsFlipFreeze(scene) ? [{ command: 'resume' }] : [];
    const hint = deploys
      ? ' If you want what auto-sync would do, repeat the command, with --yes where it cannot ask.'
      : '';
    const next = deploys || session.options.accepted ? instead : [{ ...same, consent: 'shown' as const }];
    return end('attention', `Not confirmed. Nothing was written.${hint}`, next, foreseen);
  }

  const { done, kept, warnings } = await liftUnderLease(controlPlane, wanted, scene);
  if (kept.length === 0) return end('ok', `Lifted ${done}.`, [{ command: 'status' }]);
  return end(
    'attention',
    done ? `Lifted ${done}; ${staying(kept)}.` : `Refused: ${staying(kept)}.`,
    [],
    kept,
    warnings,
  );
}

async function liftUnderLease(controlPlane: ControlPlane, wanted: string[] | 'all', shown: Scene) {
  const { session } = controlPlane;
  // A full disk must not stand between an operator and a freeze, so the journal is optional.
  session.journalTo(session.openStore(controlPlane.identity), 'release', true);
  await takeLease(controlPlane);
  try {
    // The question may have waited, and an owner's last comparison may be older than the flip or than a commit.
    const before = await readScene(controlPlane, wanted);
    await requireAsShown(controlPlane, shown, before);
    const owners = ownersIn(controlPlane, before);
    const stale = await compareAfresh(controlPlane, owners);
    const scene = owners.length > 0 ? await readScene(controlPlane, wanted) : before;
    const refused = await keptOwners(controlPlane, scene, stale);
    const kept = [...refused, ...(await keptOthers(controlPlane, scene, refused))];
    return { done: describe(scene, kept), kept, warnings: await lift(controlPlane, scene, kept) };
  } finally {
    await giveUpLease(session);
  }
}

async function requireAsShown(controlPlane: ControlPlane, shown: Scene, now: Scene): Promise<void> {
  const gist = async (scene: Scene): Promise<unknown> => [
    scene.thaws.toSorted(),
    liftsFlipFreeze(scene),
    new Set(scene.holds.filter(({ app }) => scene.names.has(app))),
    new Set((await keptOthers(controlPlane, scene, [])).map(({ app }) => app)),
    new Set(scene.apps.filter(({ name }) => scene.names.has(name)).map(consequence)),
  ];
  if (isDeepStrictEqual(await gist(shown), await gist(now))) return;
  throw new RetrackError(
    'The holds, the freeze or what auto-sync would do have changed since they were shown. Nothing was lifted.',
    'Run the command again, and read what it shows now.',
  );
}

/** What is lifted, in words. It is empty if nothing is. */
function describe({ names, thaws }: Scene, kept: Kept[]): string {
  const holds = [...names].filter((name) => !kept.some(({ app }) => app === name)).length;
  return [
    holds > 0 && pluralise(holds, 'hold'),
    thaws.length > 0 && `the freeze on ${pluralise(thaws.length, 'project')}`,
  ]
    .filter(Boolean)
    .join(' and ');
}

const staying = (kept: Kept[]): string =>
  `${listSome(kept.map(({ app }) => app))} ${kept.length === 1 ? 'stays' : 'stay'} held`;

/** The apps whose holds go, and those in which the end of a freeze lets auto-sync act. */
function freedApps({ apps, names, thaws }: Scene, kept: Kept[]): App[] {
  return apps.filter(
    (app) =>
      !kept.some((one) => one.app === app.name) &&
      (names.has(app.name) || (thaws.includes(app.project) && autoSyncWork(app).length > 0)),
  );
}

/** An AppProject is OutOfSync over our own windows, which is no deployment. */
function mayDeploy(app: App): boolean {
  return app.automated !== undefined && (!app.compared || autoSyncWork(app).some((entry) => !isProject(entry)));
}

function briefing(controlPlane: ControlPlane, scene: Scene, kept: Kept[]): string[] {
  const freed = freedApps(scene, kept);
  const going = scene.holds.filter(({ app }) => scene.names.has(app) && !kept.some((one) => one.app === app));
  return [
    `In ${controlPlane.context}/${controlPlane.namespace}, without ${describe(scene, kept)}:`,
    ...(freed.length > 0 ? freed.map(consequence) : ['  auto-sync has nothing to do, as the apps were last compared']),
    ...going.map(({ app, reason }) => `${app} was held because ${HOLD_SORTS[reason].because}.`),
    ...ownersIn(controlPlane, scene).map(
      ({ name }) =>
        `${name} manages argocd-cm. It is compared afresh, and is held unless its Git agrees with the flip.`,
    ),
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

function consequence(app: App): string {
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
