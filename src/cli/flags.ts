import { resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { SYNC_SCOPES } from '../common/change-control.ts';
import { parseAccepted } from '../findings/accept.ts';
import { RUNBOOK } from '../machine/order.ts';
import { parseSelector } from '../selectors/parse.ts';
import type { RunOptions } from '../state/options.ts';
import { readPlan, underPlan } from '../state/plan.ts';
import { parseDuration } from '../tracking/windows.ts';

const DEFAULT_CONCURRENCY = 16;
const DEFAULT_TIMEOUT_MS = 5 * 60_000;

/** Commands take flags in whole groups. Each group is declared on a `Command` of its own, which infers their types. */
const FLAGS = {
  everywhere: new Command()
    .addOption(
      new Option('-o, --output <format>', 'json prints one document on stdout, and progress on stderr')
        .choices(['text', 'json'])
        .default('text'),
    )
    .option('-v, --verbose', 'show every write and retry, and long lists whole')
    .option(
      '--state-dir <folder>',
      'where the checkpoint is kept (default: one folder per installation under $XDG_STATE_HOME)',
      path,
    ),
  cluster: new Command()
    .option('--context <name>', "the kubeconfig context of Argo CD's cluster (default: the current one)", text)
    .option('--kubeconfig <file>', 'the kubeconfig to use (default: as kubectl)', path)
    .option('-n, --namespace <name>', "Argo CD's namespace (default: the context's, then argocd)", text)
    .option(
      '--cluster-context <cluster=context>',
      'the context of a destination whose address matches none; repeatable',
      pair,
    )
    .option('--core', 'use `argocd --core`, which needs no Argo CD login')
    .option('--concurrency <n>', `how many requests or apps at a time (default: ${DEFAULT_CONCURRENCY})`, concurrency)
    .option('--timeout <duration>', 'the limit of each wait, such as 90s (default: 5m)', duration),
  goal: new Command()
    .addOption(
      new Option(
        '--to <method>',
        'the target (default: annotation, or the present method if that is not label)',
      ).choices(['annotation', 'annotation+label']),
    )
    .option('--installation-id <id>', 'set installationID with the flip, and stamp it', installationId)
    .option(
      '--grep <path>',
      'also search this file or folder for the label key; repeatable',
      repeatable((value) => [path(value)]),
    ),
  sync: new Command()
    .addOption(
      new Option('--sync <scope>', 'sync one object of every app, of one app, or of none (default: all)').choices(
        SYNC_SCOPES,
      ),
    )
    .option('--canary <app>', 'the app to sync first (default: the smallest healthy one)', text)
    .option(
      '--exclude <app,...>',
      'stamp and relabel this app, but never sync it; repeatable',
      repeatable((list) => list.split(',').map(text)),
    ),
  stage: new Command()
    .option(
      '--project <name,...>',
      'sync and relabel only the apps of this project, and leave the rest for later; repeatable',
      repeatable((list) => list.split(',').map(text)),
    )
    .option(
      '-l, --selector <selector>',
      'sync and relabel only the apps whose Application has these labels, given as for kubectl',
      selector,
    ),
  plan: new Command().option('--plan <file>', 'do what this saved `rehearse -o json` shows, or nothing', path),
  consent: new Command()
    .option('-y, --yes', 'do not ask; it accepts no blocker')
    .option('--accept <code[=app|object],...>', 'go past these blockers; repeatable', repeatable(parseAccepted)),
  freeze: new Command().option(
    '--max-freeze <duration>',
    'the longest that a whole project may be frozen; a longer estimate is a blocker',
    duration,
  ),
  settle: new Command().option(
    '--settle <duration>',
    'how long to watch for an operator to react to the first object of a kind (default: 10s)',
    duration,
  ),
  until: new Command().addOption(new Option('--until <step>', 'stop after this step').choices(RUNBOOK)),
  step: new Command().option('--step', 'ask before each step'),
  dryRun: new Command().option('--dry-run', 'rehearse it on a copy, and write nothing'),
  snapshot: new Command().option(
    '--snapshot <file>',
    'rehearse on this file, with no cluster, kubectl or argocd',
    path,
  ),
  all: new Command().option('--all', 'lift every hold and the freeze'),
  report: new Command()
    .option('--from <file>', 'a saved `-o json` output (default: the last run)')
    .addOption(new Option('--format <format>', "(default: by the file's extension)").choices(['markdown', 'html'])),
};

type Group = keyof typeof FLAGS;
type Intersection<Union> = (Union extends unknown ? (member: Union) => void : never) extends (all: infer All) => void
  ? All
  : never;

/** The parsed flags of any command. */
export type Flags = Intersection<ReturnType<(typeof FLAGS)[Group]['opts']>>;

const GROUPS: Partial<Record<string, Group[]>> = {
  demo: ['consent'],
  audit: ['cluster', 'goal', 'consent'],
  rehearse: ['cluster', 'goal', 'sync', 'stage', 'freeze', 'settle', 'consent', 'until', 'snapshot'],
  run: [
    'plan',
    'cluster',
    'goal',
    'sync',
    'stage',
    'freeze',
    'settle',
    'consent',
    'until',
    'step',
    'dryRun',
    'snapshot',
  ],
  resume: ['cluster', 'sync', 'stage', 'freeze', 'settle', 'consent', 'until', 'step'],
  status: ['cluster'],
  verify: ['cluster', 'consent'],
  release: ['all', 'cluster', 'consent'],
  rollback: ['cluster', 'freeze', 'settle', 'consent', 'step', 'dryRun', 'snapshot'],
  snapshot: ['cluster'],
  report: ['report'],
};

export function optionsOf(command: string): Option[] {
  const groups = Object.hasOwn(GROUPS, command) ? GROUPS[command] : undefined;
  return [...(groups ?? []), 'everywhere' as const].flatMap((group) => FLAGS[group].options);
}

/** Returns the names, as in `Flags`, of the flags that a command takes. */
export function flagsTakenBy(command: string): Set<string> {
  return new Set(optionsOf(command).map((option) => option.attributeName()));
}

export function runOptions(intent: RunOptions['intent'], flags: Flags): RunOptions {
  const { context, namespace, to, installationId, grep, sync, canary } = flags;
  const given = {
    intent,
    context,
    namespace,
    to,
    installationId,
    grep,
    sync,
    canary,
    concurrency: flags.concurrency ?? DEFAULT_CONCURRENCY,
    timeoutMs: flags.timeout ?? DEFAULT_TIMEOUT_MS,
    maxFreezeMs: flags.maxFreeze,
    settleMs: flags.settle,
    stepwise: flags.step,
    accepted: flags.accept,
    excluded: flags.exclude,
    clusterContexts: flags.clusterContext,
    projects: flags.project,
    selector: flags.selector,
  };
  return flags.plan === undefined ? given : underPlan(given, readPlan(flags.plan));
}

function repeatable(parse: (value: string) => string[]): (value: string, earlier?: string[]) => string[] {
  return (value, earlier = []) => [...earlier, ...parse(value)];
}

/** A path is stored and printed in commands, so it must mean the same from any folder. */
function path(value: string): string {
  return resolve(text(value));
}

function text(value: string): string {
  if (value.trim() === '') throw new InvalidArgumentError('It is empty.');
  return value.trim();
}

function pair(value: string, earlier?: Record<string, string>): Record<string, string> {
  const [, cluster, context] = /^([^=]+)=(.+)$/.exec(value) ?? [];
  if (!cluster || !context) throw new InvalidArgumentError('Give it as CLUSTER=CONTEXT.');
  return { ...earlier, [cluster]: context };
}

/** A second selector narrows the first. */
function selector(value: string, earlier?: string): string {
  if (!parseSelector(text(value))) {
    throw new InvalidArgumentError("Give it as for kubectl, such as team=shop,tier!=test or 'team in (shop,web)'.");
  }
  return earlier === undefined ? text(value) : `${earlier},${text(value)}`;
}

function concurrency(value: string): number {
  if (!/^[1-9]\d*$/.test(value) || Number(value) > 200) {
    throw new InvalidArgumentError('Give a whole number from 1 to 200.');
  }
  return Number(value);
}

function duration(value: string): number {
  const milliseconds = parseDuration(value);
  if (!milliseconds) throw new InvalidArgumentError('Give a duration with its unit, such as 90s or 10m.');
  return milliseconds;
}

function installationId(value: string): string {
  if (!/^[\w.:/@-]{1,253}$/.test(value)) throw new InvalidArgumentError('Use letters, digits and . _ : / @ - only.');
  return value;
}
