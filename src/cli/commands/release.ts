import { isDeepStrictEqual } from 'node:util';
import {
  frozenProjects,
  holdsIn,
  isFrozenForFlip,
  liftWindows,
  oldWindowFindings,
  syncsAtRisk,
} from '../../../steps/old-windows.ts';
import { removeProbes } from '../../apps/probe/lifetime.ts';
import { RetrackError } from '../../common/errors.ts';
import { nameOf } from '../../common/kube-object.ts';
import { listNames, listSome, pluralise } from '../../common/text.ts';
import { groupBy } from '../../common/values.ts';
import { isAccepted } from '../../findings/accept.ts';
import { findApp, listApps } from '../../installation/apps.ts';
import {
  findControlPlane,
  listProjects,
  readSettingsMap,
  type ControlPlane,
} from '../../installation/control-plane.ts';
import { giveUpLease, requireNoHolder, takeLease } from '../../installation/lease.ts';
import { missingToRead, missingToRelease, missingToWrite, requireAll } from '../../installation/permissions.ts';
import { refreshApps } from '../../installation/refresh.ts';
import type { Session } from '../../installation/session.ts';
import { agrees } from '../../installation/ui.ts';
import { bareResult } from '../../machine/result/conclude.ts';
import { printBare, type Print, type Suggestion } from '../../state/options/run-options.ts';
import type { Result } from '../../state/output.ts';
import { resourceRef, type App } from '../../tracking/app.ts';
import type { Resource } from '../../tracking/application.ts';
import { autoSyncWork, isProject } from '../../tracking/auto-sync.ts';
import { keepersOf } from '../../tracking/settings.ts';
import { withSession, type Action } from '../invocation.ts';

const AFTER_FLIP =
  'This freeze is from a flip. An auto-sync app that renders differently since then, such as a chart with a random ' +
  'password, will be deployed at its next refresh. `resume` would put the ignore rule in, and find those, first.';
/** A controller that is down must not keep a freeze in place for long. */
const REFRESH_MS = 30_000;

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
  session.enter('release', ['windows', 'refresh', 'probe']);
  const missing = [missingToRead(controlPlane), missingToWrite(controlPlane), missingToRelease(controlPlane)];
  requireAll((await Promise.all(missing)).flat());
  await requireNoHolder(controlPlane);
  const projects = await listProjects(controlPlane);
  const held = holdsIn(projects).map(({ app }) => ({ name: app }));
  const wanted = given === 'all' ? given : given.map((text) => heldName(held, text, controlPlane.namespace));
  if (oldWindowFindings(projects).length === 0) {
    return { ...bareResult('release', 'ok'), summary: 'There is no hold and no freeze.' };
  }
  // A full disk must not stand between an operator and a freeze, so the journal is optional.
  session.journalTo(session.openStore(controlPlane.identity), 'release', true);
  await takeLease(controlPlane);
  try {
    const { outcome, summary, findings, next } = await askAndLift(controlPlane, wanted);
    const left = oldWindowFindings(await listProjects(controlPlane));
    return { ...bareResult('release', outcome), summary, findings: [...left, ...findings], next: next.map(print) };
  } finally {
    await giveUpLease(session);
  }
}

/** What would be lifted and what would stay, in the cluster as it is now. The status of a `stale` app says nothing. */
async function look(controlPlane: ControlPlane, wanted: string[] | 'all', stale = new Set<string>()) {
  const [projects, { apps, probes }, configMap] = await Promise.all([
    listProjects(controlPlane),
    listApps(controlPlane),
    readSettingsMap(controlPlane),
  ]);
  const held = holdsIn(projects).map(({ app }) => app);
  const frozen = frozenProjects(projects);
  const isAsked = (name: string): boolean => held.includes(name) && (wanted === 'all' || wanted.includes(name));
  const isUnder = ({ name, project }: App): boolean => held.includes(name) || frozen.includes(project);
  const asked = apps.filter((app) => (wanted === 'all' ? isUnder(app) : isAsked(app.name)));
  const blockers = syncsAtRisk(controlPlane, keepersOf(configMap), apps, {
    freed: asked,
    staying: new Set(apps.filter((app) => isUnder(app) && !asked.includes(app)).map(({ name }) => name)),
    stale,
    accepts: (found) => isAccepted(controlPlane.session.options.accepted ?? [], found),
  });
  const stays = (name: string): boolean => blockers.some(({ app }) => app === name);
  const holds = new Set(held.filter((name) => isAsked(name) && !stays(name)));
  const thaws = wanted === 'all' ? frozen : [];
  const freezeBut = wanted === 'all' ? apps.filter(({ name }) => stays(name)) : undefined;
  const freed = asked.filter(({ name }) => !stays(name));
  return { projects, apps, probes, asked, freed, blockers, holds, thaws, freezeBut };
}

async function askAndLift(controlPlane: ControlPlane, wanted: string[] | 'all') {
  const { session, context, namespace } = controlPlane;
  // An app's last comparison may be older than the flip or than a commit.
  const due = (await look(controlPlane, wanted)).asked.filter(({ automated }) => automated);
  const silent = await refreshApps(controlPlane, due, { silenceMs: Math.min(session.timeoutMs, REFRESH_MS) });
  const stale = new Set([...silent, ...due.filter(({ paused }) => paused)].map(({ name }) => name));
  const shown = await look(controlPlane, wanted, stale);
  const { projects, freed, blockers, holds, thaws } = shown;
  const refused = (summary: string, next: Suggestion[] = []) =>
    ({ outcome: 'attention', summary, findings: blockers, next }) as const;
  const kept = `the window stays on ${listSome(blockers.map(({ app = '' }) => app))}`;
  const parts = [
    holds.size > 0 && pluralise(holds.size, 'hold'),
    thaws.length > 0 && `the freeze on ${pluralise(thaws.length, 'project')}`,
  ].filter(Boolean);
  if (parts.length === 0 && blockers.length > 0) return refused(`Refused: ${kept}. Nothing was lifted.`);

  const what = parts.join(' and ') || 'our claim to the sync windows';
  const followsFlip = thaws.length > 0 && isFrozenForFlip(projects);
  const briefing = [
    `In ${context}/${namespace}, without ${what}:`,
    ...freed.filter((app) => holds.has(app.name) || mayDeploy(app, stale)).flatMap((app) => consequences(app, stale)),
    ...oldWindowFindings(projects).flatMap(({ app = '', message }) => (holds.has(app) ? message : [])),
    ...blockers.map(({ message }) => message),
    ...(followsFlip ? [AFTER_FLIP] : []),
  ];
  if (!(await agrees(session.ui, `Lift ${what}?`, { briefing }))) {
    // Whether auto-sync should deploy is the operator's decision, so no command is offered that makes it for them.
    const deploys = followsFlip || freed.some((app) => mayDeploy(app, stale));
    const same = { command: 'release', ...(wanted === 'all' ? { flags: { all: true } } : { args: wanted }) };
    const instead = followsFlip ? [{ command: 'resume' }] : [];
    const hint = deploys
      ? ' If you want what auto-sync would do, repeat the command, with --yes where it cannot ask.'
      : '';
    const next = deploys || session.options.accepted ? instead : [{ ...same, consent: 'shown' as const }];
    return refused(`Not confirmed. Nothing was lifted.${hint}`, next);
  }

  // The question may have waited for a long time.
  const now = await look(controlPlane, wanted, stale);
  const standing = (app: App): unknown => [app.revision, app.specDigest, app.busy, autoSyncWork(app)];
  const gist = (one: typeof shown): unknown =>
    [one.holds, one.thaws, one.blockers, one.freed.filter(({ name }) => one.holds.has(name)).map(standing)].map(
      (part) => new Set<unknown>(part),
    );
  if (!isDeepStrictEqual(gist(shown), gist(now))) {
    throw new RetrackError(
      'The holds, the freeze or what auto-sync would do have changed since they were shown. Nothing was lifted.',
      'Run the command again, and read what it shows now.',
    );
  }
  await liftWindows(controlPlane, now.apps, now);
  await removeProbes(controlPlane, now.probes);
  if (blockers.length > 0) return refused(`Lifted ${what}; ${kept}.`);
  return { outcome: 'ok' as const, summary: `Lifted ${what}.`, findings: [], next: [{ command: 'status' }] };
}

/** An AppProject is OutOfSync over our own windows, which is no deployment. */
function mayDeploy(app: App, stale: Set<string>): boolean {
  const isUnknown = app.automated !== undefined && (stale.has(app.name) || !app.compared);
  return app.busy || isUnknown || autoSyncWork(app).some((entry) => !isProject(entry));
}

function heldName(held: { name: string }[], text: string, namespace: string): string {
  const found = findApp(held, text, namespace);
  if (found) return found.name;
  const remedy = held.length > 0 ? `Held are: ${listNames(held, 10)}.` : 'No app is. `release --all` lifts a freeze.';
  throw new RetrackError(`${text} is not held.`, remedy);
}

/** What Argo CD will do with an app once its window has gone. */
function consequences(app: App, stale: Set<string>): string[] {
  const work = groupBy(autoSyncWork(app), ({ requiresPruning }) => (requiresPruning ? 'prune' : 'apply'));
  const names = (resources: Resource[]): string[] => resources.map((resource) => nameOf(resourceRef('', resource)));
  const actions = [...work].map(([verb, resources]) => `${verb} ${listSome(names(resources), 10)}`).sort();
  const outlooks = [
    app.automated &&
      stale.has(app.name) &&
      'Argo CD did not compare it when asked, so what auto-sync will do is not known',
    app.automated && !app.compared && 'Argo CD cannot compare it; auto-sync may act once it can',
    actions.length > 0 && `auto-sync will ${actions.join(' and ')}`,
    app.automated && app.syncStatus !== 'Synced' && 'auto-sync will sync it at its next commit',
  ];
  const waiting = `an operation is waiting and will run, perhaps at the newest commit${app.parked ? ', or deploy nothing' : ''}`;
  const lines = [outlooks.find(Boolean) || 'auto-sync has nothing to do', ...(app.busy ? [waiting] : [])];
  return lines.map((line) => `  ${app.name}: ${line}`);
}
