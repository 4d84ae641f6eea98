import { nameOf } from '../common/kube-object.ts';
import { groupBy, inOrder, isRecord } from '../common/values.ts';
import type { ObjectResult, Result } from '../state/output.ts';
import { LAST_APPLIED } from '../tracking/id.ts';
import { table, type Block, type Section } from './blocks.ts';
import type { Dossier, WriteRow } from './dossier.ts';
import { APP_STATES, appStateOf, number, OBJECT_STATES, objectStateOf, placeOf, when } from './wording.ts';

// The sections that can have thousands of rows. A page has them all, and a ticket those that matter most.

const EXAMPLE_SIZE = 250;

const needing = ({ rehearsal }: Result): string => (rehearsal ? 'would need attention after a run' : 'need attention');

export function appsSection({ result, unended }: Dossier): Section {
  const rows = result.apps.map((app) => [appStateOf(result, app), app.name, app.reason]);
  const urgent = inOrder(result.apps, ['failed', 'held'], ({ state }) => state).map(({ name, state, reason }) => [
    { code: name },
    state,
    { prose: reason },
  ]);
  return {
    id: 'apps',
    title: result.rehearsal ? 'Apps after a run' : 'Apps',
    remark: number(rows.length),
    blocks: unended
      ? []
      : [{ is: 'listing', columns: ['State', 'App', 'Reason'], rows: inOrder(rows, APP_STATES, ([state]) => state) }],
    brief: { title: `Apps that ${needing(result)}`, blocks: table(['App', 'State', 'Reason'], urgent) },
  };
}

export function objectsSection({ result, unended }: Dossier): Section {
  const stateOf = ({ state }: ObjectResult): string => objectStateOf(result, state);
  const rows = inOrder(result.objects, OBJECT_STATES, stateOf).map((it) => {
    const { object, app = '', evidence, route } = it;
    const shown = route ? `${evidence}\nNot synced: ${route}` : evidence;
    return [stateOf(it), nameOf(object), object.group, object.cluster, app, shown];
  });
  const urgent = inOrder(result.objects, ['orphan', 'wrong-id', 'unmigrated', 'to restore'], stateOf).map((it) => [
    { code: placeOf(it.object) },
    { code: it.app ?? '' },
    stateOf(it),
    it.evidence,
  ]);
  return {
    id: 'objects',
    title: result.rehearsal ? 'Objects after a run' : 'Objects',
    remark: number(rows.length),
    blocks: unended
      ? []
      : [{ is: 'listing', columns: ['State', 'Object', 'API group', 'Cluster', 'App', 'Evidence'], rows }],
    brief: { title: `Objects that ${needing(result)}`, blocks: table(['Object', 'App', 'State', 'Evidence'], urgent) },
  };
}

export function writesSection({ invocations, result }: Dossier): Section {
  if (invocations.length === 0) return foretoldWrites(result);
  const writes = invocations.flatMap(({ title, writes: own }) =>
    own.map((write) => ({ write, by: `${title}: ${write.step}`, before: replacedLines(write.replaced) })),
  );
  const notice: Block = { is: 'paragraph', prose: WRITES_NOTICE };
  const rows = writes.map(({ write: { outcome, at, command }, by, before }) => [
    outcome,
    `${by}\n${when(at)}`,
    command,
    before.join('\n'),
  ]);
  const cells = writes.map(({ write: { outcome, command }, by, before }) => [
    by,
    outcome,
    { code: command },
    before.map((code) => ({ code })),
  ]);
  const chosen = table(['When', 'Outcome', 'Command', 'What it replaced'], cells, {
    weights: writes.map(({ write }) => weightOf(write)),
    fills: true,
  });
  return {
    id: 'writes',
    title: 'Writes',
    remark: number(rows.length),
    blocks: [notice, { is: 'listing', columns: ['Outcome', 'When', 'Command', 'What it replaced'], rows }],
    brief: { title: `Writes (${number(rows.length)})`, blocks: rows.length > 0 ? [notice, ...chosen] : [] },
  };
}

/** How early a reviewer looks for a write. */
function weightOf({ sort, outcome }: WriteRow): number {
  if (sort === 'settings') return 4;
  if (outcome === 'failed' || outcome === 'unconfirmed') return 3;
  return sort === 'windows' ? 2 : Number(sort === 'marks' || sort === 'operation');
}

function foretoldWrites({ writes }: Result): Section {
  const examples = [...groupBy(writes ?? [], ({ step }) => step)].map(([step, own]) => {
    const { command = '' } = own.find(({ sort }) => sort !== 'refresh') ?? own[0] ?? {};
    return [
      { code: step },
      number(own.length),
      { code: command.length > EXAMPLE_SIZE ? `${command.slice(0, EXAMPLE_SIZE)}…` : command },
    ];
  });
  const [title, remark] = ['Writes that a run would make', number(writes?.length ?? 0)];
  const pointer: Block = { is: 'paragraph', prose: 'The HTML report and the JSON list them all.' };
  return {
    id: 'writes',
    title,
    remark,
    blocks: writes
      ? [{ is: 'listing', columns: ['Step', 'Command'], rows: writes.map(({ step, command }) => [step, command]) }]
      : [],
    brief: {
      title: `${title} (${remark})`,
      blocks: examples.length > 0 ? [pointer, ...table(['Step', 'Writes', 'For example'], examples)] : [],
    },
  };
}

const WRITES_NOTICE =
  'A repeated write was refused at first, as when its object had just changed, and then made. ' +
  'A failed write changed nothing. An unconfirmed one got no answer, or its step was killed, so it may or may not ' +
  'have been made. Last-applied annotations, sources and operation states can hold secrets, and are not kept.';

/** What a write replaced, a field to a line. It is empty for a write that read nothing first, and for version 0.1.0. */
function replacedLines(replaced: unknown, path: string[] = []): string[] {
  if (replaced === undefined) return [];
  if (isRecord(replaced)) {
    return Object.entries(replaced).flatMap(([field, value]) => replacedLines(value, [...path, field]));
  }
  const [top, map, key] = path;
  const mark = key === LAST_APPLIED ? 'last-applied' : `${map?.replace(/s$/, '')} ${key}`;
  const value = replaced === null ? '(absent)' : typeof replaced === 'string' ? replaced : JSON.stringify(replaced);
  return [`${top === 'metadata' && key !== undefined ? mark : path.join('.')}: ${value}`];
}
