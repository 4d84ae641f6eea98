import { z } from 'zod';
import type { StringMap } from '../../common/kube-object.ts';
import { formatSelector } from '../../common/label-selector.ts';
import { parseSelector } from '../../common/parse-selector.ts';
import { RUNBOOK } from '../../common/runbook.ts';
import { OF_THE_PAST, parseAccepted } from '../../findings/accept.ts';
import {
  commaList,
  CONTEXTS,
  COUNT,
  DURATION,
  IDENTIFIER,
  oneOf,
  PATH,
  PATHS,
  SELECTOR,
  SWITCH,
  TEXT,
  type Value,
} from './values.ts';

export interface Row<T> {
  /** As the help shows it. */
  flag: string;
  help: string;
  /** The commands that take it. Without them, all do. */
  commands?: readonly string[];
  /** Whether the commands that are suggested next get it too. They do, unless this says that it is for one only. */
  oneCommand?: true;
  /** The checkpoint keeps it, so `resume` need not be given it again. A later value replaces the earlier, or joins it. */
  stored?: 'replace' | ((earlier: T, given: T) => T);
  /** What is stored if it is not given. A new option can have none, since older checkpoints and plans lack it. */
  initial?: T;
  /** A plan keeps it, and this says whether a run under that plan may be given this value. */
  planned?: (given: T, planned: T | undefined) => boolean;
  /** A value that `planned` allows is then used. Otherwise it only repeats the plan's. */
  narrows?: true;
}

const option = <T, const R extends Row<T>>(value: Value<T>, row: R & Row<T>): R & { value: Value<T> } => ({
  ...row,
  value,
});

const union = (earlier: string[], given: string[]): string[] => [...new Set([...earlier, ...given])];
const overlay = (earlier: StringMap, given: StringMap): StringMap => ({ ...earlier, ...given });
const same = <T>(given: T, planned: T | undefined): boolean => given === planned;
const isApp = (text: string, name?: string): boolean => name === text || Boolean(name?.endsWith(`/${text}`));
const plain = (selector: string): string => formatSelector(parseSelector(selector) ?? []);

export const DEFAULTS = { concurrency: 16, timeoutMs: 5 * 60_000 };

/** The methods that `--to` can name. */
export const TARGETS = ['annotation', 'annotation+label'] as const;

const AIMING = ['audit', 'rehearse', 'run'];
const SYNCING = ['rehearse', 'run', 'resume'];
const MIGRATING = [...SYNCING, 'rollback'];
const ASKING = [...MIGRATING, 'demo', 'audit', 'verify', 'release'];
const CONNECTING = [...MIGRATING, 'audit', 'status', 'verify', 'release', 'snapshot'];

/**
 * Every option, under the name that steps read and files store. The flags, their help, the fields of the checkpoint and
 * of the plan, and the commands that are suggested next all follow from this table.
 */
const OPTIONS = {
  all: option(SWITCH, {
    flag: '--all',
    help: 'lift every hold and freeze that an earlier release has left',
    commands: ['release'],
    oneCommand: true,
  }),
  dryRun: option(SWITCH, {
    flag: '--dry-run',
    help: 'rehearse it on a copy, and write nothing',
    commands: ['run', 'rollback'],
    oneCommand: true,
  }),
  snapshot: option(PATH, {
    flag: '--snapshot <file>',
    help: 'rehearse on this file, with no cluster, kubectl or argocd',
    commands: ['rehearse', 'run', 'rollback'],
    oneCommand: true,
  }),
  planFile: option(PATH, {
    flag: '--plan <file>',
    help: 'do what this saved `rehearse -o json` shows, or nothing',
    commands: ['run'],
  }),
  allowNewApps: option(SWITCH, {
    flag: '--allow-new-apps',
    help: 'make a plan that also admits the apps that appear before the flip, if they raise no blocker',
    commands: ['rehearse'],
    stored: 'replace',
    planned: same,
  }),
  to: option(oneOf(...TARGETS), {
    flag: '--to <method>',
    help: 'the target (default: annotation, or annotation+label if that is set and no run is unfinished)',
    commands: AIMING,
    planned: same,
  }),
  installationId: option(IDENTIFIER, {
    flag: '--installation-id <id>',
    help: 'set installationID with the flip, and stamp it',
    commands: AIMING,
    planned: same,
  }),
  grep: option(PATHS, {
    flag: '--grep <path>',
    help: 'also search this file or folder for the label key; repeatable',
    commands: [...AIMING, 'verify'],
    stored: 'replace',
    initial: [],
    planned: () => true,
    narrows: true,
  }),
  sync: option(oneOf('all', 'canary', 'none'), {
    flag: '--sync <scope>',
    help: 'sync one object of every app, of one app, or of none (default: all)',
    commands: SYNCING,
    stored: 'replace',
    initial: 'all',
    planned: (given, planned) => given === planned || given === 'none' || planned === 'all',
    narrows: true,
  }),
  canary: option(TEXT, {
    flag: '--canary <app>',
    help: 'the app to sync first (default: the smallest healthy one)',
    commands: SYNCING,
    stored: 'replace',
    planned: isApp,
  }),
  excluded: option(commaList(), {
    flag: '--exclude <app,...>',
    help: 'stamp and relabel this app, but never sync it; repeatable',
    commands: SYNCING,
    stored: union,
    initial: [],
    planned: () => true,
    narrows: true,
  }),
  projects: option(commaList(), {
    flag: '--project <name,...>',
    help: 'sync and relabel only the apps of this project, and leave the rest for later, or report on them alone; repeatable',
    commands: SYNCING.concat('report'),
    stored: 'replace',
    planned: (given, planned) => given.every((project) => planned?.includes(project) ?? true),
    narrows: true,
  }),
  selector: option(SELECTOR, {
    flag: '-l, --selector <selector>',
    help: 'sync and relabel only the apps whose Application has these labels, given as for kubectl',
    commands: SYNCING,
    stored: 'replace',
    planned: (given, planned = given) => plain(given) === plain(planned),
    narrows: true,
  }),
  accepted: option(commaList(parseAccepted), {
    flag: '--accept <code[=app|object],...>',
    help: 'go past these blockers; repeatable',
    commands: ASKING,
    stored: union,
    initial: [],
    planned: (rules, planned = []) =>
      rules.every((rule) => planned.includes(rule) || OF_THE_PAST.includes(rule.split('=')[0] ?? '')),
    narrows: true,
  }),
  handover: option(SWITCH, {
    flag: '--handover',
    help: 'never write argocd-cm: print each commit, and wait for it to arrive',
    commands: ['audit', ...MIGRATING],
    stored: 'replace',
    planned: same,
  }),
  probe: option(SWITCH, {
    flag: '--probe',
    help: 'settle which auto-sync apps render at random, with a short-lived copy of each Application',
    commands: ['audit', 'rehearse'],
  }),
  settleMs: option(DURATION, {
    flag: '--settle <duration>',
    help: 'how long to watch for an operator to react to the first object of a kind (default: 10s)',
    commands: MIGRATING,
    stored: 'replace',
    planned: same,
  }),
  until: option(oneOf(...RUNBOOK), {
    flag: '--until <step>',
    help: 'stop after this step',
    commands: SYNCING,
    oneCommand: true,
  }),
  stepwise: option(SWITCH, {
    flag: '--step',
    help: 'ask before each step that writes',
    commands: ['run', 'resume', 'rollback'],
    oneCommand: true,
  }),
  kubeconfig: option(PATH, {
    flag: '--kubeconfig <file>',
    help: 'the kubeconfig to use (default: as kubectl)',
    commands: CONNECTING,
  }),
  context: option(TEXT, {
    flag: '--context <name>',
    help: "the kubeconfig context of Argo CD's cluster (default: the current one)",
    commands: CONNECTING,
  }),
  namespace: option(TEXT, {
    flag: '-n, --namespace <name>',
    help: "Argo CD's namespace (default: the context's, then argocd)",
    commands: CONNECTING,
  }),
  clusterContexts: option(CONTEXTS, {
    flag: '--cluster-context <cluster=context>',
    help: 'the context of a destination whose address matches none; repeatable',
    commands: CONNECTING,
    stored: overlay,
    initial: {},
  }),
  core: option(SWITCH, {
    flag: '--core',
    help: 'use `argocd --core`, which needs no Argo CD login',
    commands: CONNECTING,
  }),
  concurrency: option(COUNT, {
    flag: '--concurrency <n>',
    help: `how many requests or apps at a time (default: ${DEFAULTS.concurrency})`,
    commands: CONNECTING,
  }),
  timeoutMs: option(DURATION, {
    flag: '--timeout <duration>',
    help: 'the limit of each wait, such as 90s (default: 5m)',
    commands: CONNECTING,
  }),
  stateDir: option(PATH, {
    flag: '--state-dir <folder>',
    help: 'where the checkpoint is kept (default: one folder per installation under $XDG_STATE_HOME)',
  }),
  yes: option(SWITCH, {
    flag: '-y, --yes',
    help: 'do not ask; it accepts no blocker',
    commands: ASKING,
    oneCommand: true,
  }),
  from: option(TEXT, {
    flag: '--from <file>',
    help: 'a saved `-o json` output (default: the last run)',
    commands: ['report'],
    oneCommand: true,
  }),
  format: option(oneOf('markdown', 'html'), {
    flag: '--format <format>',
    help: "markdown or html (default: by the file's extension)",
    commands: ['report'],
    oneCommand: true,
  }),
  output: option(oneOf('text', 'json'), {
    flag: '-o, --output <format>',
    help: 'json prints one document on stdout, and progress on stderr (default: text)',
    oneCommand: true,
  }),
  verbose: option(SWITCH, {
    flag: '-v, --verbose',
    help: 'show every write and retry, and long lists whole',
    oneCommand: true,
  }),
};

type Table = typeof OPTIONS;

/** The options that a command line has given. */
export type Flags = { [Name in keyof Table]?: Table[Name]['value'] extends Value<infer T> ? T : never };

type NamesWith<Field extends string> = {
  [Name in keyof Table]: Field extends keyof Table[Name] ? Name : never;
}[keyof Table];

/** The options whose rows have this field. */
export type OptionsWith<Field extends string> = Pick<Flags, NamesWith<Field>> &
  Required<Pick<Flags, NamesWith<Field> & NamesWith<'initial'>>>;

export type NamedRow = Row<unknown> & { name: keyof Flags; value: Value<unknown> };

export const ROWS = Object.entries(OPTIONS).map(([name, row]) => ({ name, ...row }) as NamedRow);

/** One field for each of these rows that `valueOf` gives a value. */
export function fromRows(rows: NamedRow[], valueOf: (row: NamedRow) => unknown): Flags {
  return Object.fromEntries(
    rows.map((row) => [row.name, valueOf(row)] as const).filter(([, value]) => value !== undefined),
  );
}

export const takenBy = (command: string): NamedRow[] =>
  ROWS.filter(({ commands }) => commands?.includes(command) ?? true);

/** The schema of the options that a checkpoint or a plan keeps. Those with an initial value are always there, as is `also`. */
export function schemaOf<Field extends 'stored' | 'planned', Also extends keyof Flags = never>(
  field: Field,
  also?: Also,
) {
  const schemas = ROWS.filter((row) => row[field]).map(({ name, value: { schema }, initial }) => [
    name,
    initial || name === also ? schema : schema.optional(),
  ]);
  return z.object(Object.fromEntries(schemas)) as z.ZodType as z.ZodType<
    OptionsWith<Field> & Required<Pick<Flags, Also>>
  >;
}
