import { commandLine } from '../cluster/commands.ts';
import type { Finding } from '../common/result.ts';
import { finding } from '../findings/catalogue.ts';
import { argumentsOf, type Suggestion } from '../session/suggestion.ts';
import { type Hold, HOLD_REASONS } from '../tracking/windows.ts';

const RELEASE = 'shows what auto-sync will do, and asks before it lifts the hold';

/** For each reason, what has to happen before the hold can go, and the command that then lifts it. */
const WAYS_OUT: Record<Hold['reason'], { fix: string; command: 'release' | 'resume' | 'run' }> = {
  flip: {
    fix: `See what differs with \`argocd app diff\`. If the chart renders it at random, as it may a password, a sync would replace it: list it under ignoreDifferences with RespectIgnoreDifferences=true, or pin the value. Only then \`release\` ${RELEASE}.`,
    command: 'release',
  },
  name: {
    fix: `Check that what Git has for it should be deployed. \`release\` ${RELEASE}.`,
    command: 'release',
  },
  doubt: {
    fix: `Once Argo CD has compared it and auto-sync has nothing to do, \`resume\` lifts the hold. Otherwise see \`argocd app diff\`; \`release\` ${RELEASE}.`,
    command: 'release',
  },
  settings: {
    fix: 'Commit the tracking method that argocd-cm has now to its Git. Then `resume` lifts the hold and goes on; without the checkpoint, use `run`. Do not sync the app before that.',
    command: 'resume',
  },
  project: {
    fix: 'Deal with the other holds in the projects that it manages first, and do not sync it before that. Then `release` lifts this one.',
    command: 'release',
  },
  unreachable: {
    fix: 'Restore the connection to its cluster. Then `run` migrates its objects and lifts the hold.',
    command: 'run',
  },
};

export function holdFinding({ app, reason }: Hold): Finding {
  const { fix, command } = WAYS_OUT[reason];
  const words = ['argocd-retrack', command, ...argumentsOf({}, command === 'release' ? [app] : [])];
  return finding('app-held', `${app} is held: ${HOLD_REASONS[reason]}.`, { app, fix, commands: [commandLine(words)] });
}

/** The command for the holds which are for the operator to lift, if there are any. */
export function releaseSuggestions(holds: Hold[]): Suggestion[] {
  const own = holds.filter(({ reason }) => WAYS_OUT[reason].command === 'release');
  if (own.length > 3 && own.length === holds.length) return [{ command: 'release', flags: { all: true } }];
  // The manager of a project stays held for as long as another hold may need it.
  const args = own.filter(({ reason }) => reason !== 'project' || own.length === holds.length).map(({ app }) => app);
  return args.length > 0 ? [{ command: 'release', args: args.slice(0, 10) }] : [];
}
