import { commandLine } from '../cluster/commands.ts';
import type { Finding } from '../common/result.ts';
import { finding } from '../findings/catalogue.ts';
import { argumentsOf, type Suggestion } from '../options/suggestion.ts';
import type { Hold, HoldReason } from '../tracking/windows.ts';

const RELEASE = 'shows what auto-sync will do, and asks before it lifts the hold';

interface HoldSort {
  /** Why an app has such a hold, as a clause. */
  because: string;
  /** What has to happen before the hold can go. */
  fix: string;
  /** The command that then lifts it. */
  liftedBy: 'release' | 'resume' | 'run';
}

/** Every sort of hold. rules.ts says which app gets which. */
export const HOLD_SORTS: Record<HoldReason, HoldSort> = {
  flip: {
    because: 'the flip turned it OutOfSync, and auto-sync would apply that',
    fix: `See what differs with \`argocd app diff\`. If the chart renders it at random, as it may a password, a sync would replace it: list it under ignoreDifferences with RespectIgnoreDifferences=true, or pin the value. Only then \`release\` ${RELEASE}.`,
    liftedBy: 'release',
  },
  name: {
    because: 'label tracking kept it from deploying, and auto-sync would deploy it now',
    fix: `Check that what Git has for it should be deployed. \`release\` ${RELEASE}.`,
    liftedBy: 'release',
  },
  doubt: {
    because: 'it is not known what auto-sync would do because of the flip',
    fix: `Once Argo CD has compared it and auto-sync has nothing to do, \`resume\` lifts the hold. Otherwise see \`argocd app diff\`; \`release\` ${RELEASE}.`,
    liftedBy: 'release',
  },
  settings: {
    because: 'it manages argocd-cm, and would undo the flip',
    fix: 'Commit the tracking method that argocd-cm has now to its Git. Then `resume` lifts the hold and goes on; without the checkpoint, use `run`. Do not sync the app before that.',
    liftedBy: 'resume',
  },
  project: {
    because: 'it manages an AppProject, and a sync could remove the holds there',
    fix: 'It is closed to all syncs. Deal with the other holds in the projects that it manages, and `release` lifts this one with the last of them. To open it sooner, `release` it with `--accept hold-at-risk=APP` for each of those.',
    liftedBy: 'release',
  },
  unreachable: {
    because: 'its cluster could not be reached, so its objects are not migrated',
    fix: 'Restore the connection to its cluster. Then `run` migrates its objects and lifts the hold.',
    liftedBy: 'run',
  },
};

/** Whether any of these holds waits for one of these commands. */
export const awaits = (holds: Hold[], ...commands: HoldSort['liftedBy'][]): boolean =>
  holds.some(({ reason }) => commands.includes(HOLD_SORTS[reason].liftedBy));

export function holdFinding({ app, reason }: Hold): Finding {
  const { because, fix, liftedBy: command } = HOLD_SORTS[reason];
  const words = ['argocd-retrack', command, ...argumentsOf({}, command === 'release' ? [app] : [])];
  return finding('app-held', `${app} is held: ${because}.`, { app, fix, commands: [commandLine(words)] });
}

/** The command for the holds which are for the operator to lift, if there are any. */
export function releaseSuggestions(holds: Hold[]): Suggestion[] {
  const own = holds.filter(({ reason }) => HOLD_SORTS[reason].liftedBy === 'release');
  if (own.length > 3 && own.length === holds.length) return [{ command: 'release', flags: { all: true } }];
  // The manager of a project stays held for as long as another hold may need it.
  const args = own.filter(({ reason }) => reason !== 'project' || own.length === holds.length).map(({ app }) => app);
  return args.length > 0 ? [{ command: 'release', args: args.slice(0, 10) }] : [];
}
