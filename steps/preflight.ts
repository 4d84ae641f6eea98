import { chooseApps, requireCanaryInStage } from '../src/approval/stage.ts';
import { installationFindings } from '../src/audit/installation.ts';
import { RetrackError } from '../src/common/errors.ts';
import { findApp, listApps } from '../src/installation/apps.ts';
import { usedClusters } from '../src/installation/clusters.ts';
import { findControlPlane, listProjects, type ControlPlane } from '../src/installation/control-plane.ts';
import {
  checkContexts,
  refuseAgents,
  requireCoreReads,
  requireInstallationIds,
  requireSameInstallation,
} from '../src/installation/fitness.ts';
import { readInstallation } from '../src/installation/installation.ts';
import { requireNoHolder } from '../src/installation/lease.ts';
import { readSubscribed } from '../src/installation/notifications.ts';
import {
  missingInArgo,
  missingToRead,
  missingToSet,
  missingToStamp,
  missingToWrite,
  requireAll,
} from '../src/installation/permissions.ts';
import type { Session } from '../src/installation/session.ts';
import { ownerFindings } from '../src/setting/commit-advice.ts';
import { findOwner } from '../src/setting/owner.ts';
import { isFlipped, isUnfinished, type Checkpoint } from '../src/state/checkpoint.ts';
import { choicesOf } from '../src/state/options/run-options.ts';
import { continues, loadCheckpoint, resumed, started } from '../src/state/reconcile.ts';
import { RunRecord } from '../src/state/record.ts';
import type { App } from '../src/tracking/app.ts';
import { movesLeft } from '../src/tracking/ladder.ts';
import { hasRule, needsFlip } from '../src/tracking/settings.ts';
import { finding } from './catalogue.ts';
import { noteRung } from './ladder.ts';
import { frozenProjects, oldWindowFindings } from './old-windows.ts';
import type { Step } from './step.ts';

export const preflight: Step<never, { session: Session; controlPlane?: ControlPlane }> = {
  about: 'Find the installation, check the tools, the logins and the permissions, and load the checkpoint.',
  writes: [],
  outcomes: {},
  async perform(start) {
    const { session } = start;
    const { options } = session;
    const writes = ['run', 'resume', 'rollback'].includes(options.intent);
    // The caller learns of it even if this step then fails.
    const controlPlane = (start.controlPlane = await findControlPlane(session));
    const { identity, context, namespace } = controlPlane;
    const [unreadable, unwritable] = await Promise.all([
      missingToRead(controlPlane),
      writes ? missingToWrite(controlPlane) : [],
    ]);
    if (unreadable.length > 0) requireAll([...unreadable, ...unwritable]);

    if (writes && unwritable.length === 0) await requireNoHolder(controlPlane);
    const store = writes ? session.openStore(identity) : undefined;
    const saved = store && loadCheckpoint(store, identity);
    const previous = saved && continues(options, saved) ? saved : undefined;
    const projects = await listProjects(controlPlane);
    const { clusterContexts } = choicesOf(options, previous?.choices);
    const installation = await readInstallation(controlPlane, clusterContexts);
    const { versionText, settings } = installation;
    if (options.intent === 'resume' && !saved && frozenProjects(projects).length === 0 && !hasRule(settings)) {
      throw new RetrackError(
        `There is no run to resume: ${store?.folder} has no checkpoint.`,
        'Use `argocd-retrack run`, which also finishes a job that someone else began, or name the folder with --state-dir.',
      );
    }

    const [listed] = await Promise.all([listApps(installation, []), requireSameInstallation(installation, projects)]);
    const { apps } = listed;
    refuseAgents(installation, apps);
    if (options.intent !== 'verify') installation.subscribed = await readSubscribed(installation, apps);
    await checkContexts(installation, apps, Object.values(clusterContexts));
    const situation = { options, identity, settings, now: session.now() };
    const checkpoint = previous ? resumed(situation, previous) : started(situation, saved);
    const { goal, choices } = checkpoint;
    requireInstallationIds(installation, goal);
    resolveChoices(installation, checkpoint, apps, previous);
    checkpoint.chosen = await chooseApps(installation, checkpoint, apps);
    checkpoint.projectOf = Object.fromEntries(apps.map(({ name, project }) => [name, project]));
    if (needsFlip(settings, goal)) requireCanaryInStage(checkpoint, apps);
    const record = new RunRecord(checkpoint, {
      store,
      session,
      supersedes: !previous && saved !== undefined && isUnfinished(saved),
    });
    const moves = options.intent === 'verify' ? [] : movesLeft(settings, goal);
    const owner = moves.length > 0 ? await findOwner(installation, apps, moves, choices.handover ?? false) : undefined;

    const missing = await Promise.all([
      writes ? missingToSet(installation, moves.length > 0 && !owner) : [],
      writes ? missingToStamp(installation, apps, record.accepts({ code: 'unreadable-objects' })) : [],
      missingInArgo(installation, apps, actionsNeeded(installation, apps, writes ? record : undefined)),
    ]);
    // Until this step returns there is no record that could be saved, so bad input leaves the checkpoint as it was.
    requireAll([...unwritable, ...missing.flat()]);
    if (writes && moves.length > 0 && record.direction.comes === 'id') await requireCoreReads(installation, apps);

    if (store) session.journalTo(store, checkpoint.runId);
    const run = { installation, record, owner, listed };
    noteRung(run);
    const reverted = previous !== undefined && isFlipped(previous) && !isFlipped(checkpoint);
    const findings = {
      installation: [
        ...installationFindings(installation, apps, !['audit', 'verify'].includes(options.intent)),
        ...(moves.length > 0 ? await ownerFindings(installation, owner, apps) : []),
      ],
      windows: oldWindowFindings(projects),
      settings: reverted
        ? [finding('settings-reverted', `argocd-cm says ${settings.method} again, so the run starts over.`)]
        : [],
      left: [],
    };
    const summary = `Argo CD ${versionText} in ${context}/${namespace} tracks by ${settings.method}, key ${settings.labelKey}`;
    return { summary, findings, made: run };
  },
};

function resolveChoices(
  { session, namespace }: ControlPlane,
  { choices, plan }: Checkpoint,
  apps: App[],
  previous: Checkpoint | undefined,
): void {
  // A plan has its apps' full names, and stays good when one of them is deleted.
  const planned = (plan?.apps ?? []).map((name) => ({ name }));
  const resolve = (flag: string, text: string): string => {
    const app = findApp(apps, text, namespace) ?? findApp(planned, text, namespace);
    if (!app) throw new RetrackError(`${flag}: there is no app "${text}".`, 'See `argocd app list -o name`.');
    return app.name;
  };
  const { excluded = [], canary } = session.options;
  choices.excluded = [
    ...new Set([...(previous?.choices.excluded ?? []), ...excluded.map((text) => resolve('--exclude', text))]),
  ];
  // Under a plan, --sync none and --exclude may leave out its canary.
  if (plan) return void (choices.canary = plan.options.canary);
  if (canary !== undefined && choices.sync === 'none') {
    throw new RetrackError('With --sync none there is no canary.', 'Leave out --canary, or use --sync canary.');
  }
  if (canary !== undefined) choices.canary = resolve('--canary', canary);
  if (canary !== undefined && choices.excluded.includes(choices.canary ?? '')) {
    throw new RetrackError(`${canary} is both the canary and excluded.`, 'Leave out one of --canary and --exclude.');
  }
}

/**
 * What Argo CD's own RBAC must allow. A command that only reads has no run. We sync through kubectl, but only for
 * someone whom Argo CD would let sync.
 */
function actionsNeeded(controlPlane: ControlPlane, apps: App[], run: RunRecord | undefined): string[] {
  const viaArgoCd = usedClusters(controlPlane, apps).some(
    ({ context, connected }) => context === undefined && connected,
  );
  const syncs = run?.direction.steps.includes('sync') && run.aim.choices.sync !== 'none';
  return ['get', ...(syncs ? ['sync'] : []), ...(run && viaArgoCd ? ['update'] : [])];
}
