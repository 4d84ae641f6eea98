import { commandLine } from '../common/text.ts';
import { partsOf } from '../machine/result/diagnosis.ts';
import { argumentsOf } from '../state/options/run-options.ts';
import { commandIn } from '../state/released.ts';
import { table, type Block, type Cell, type Section } from './blocks.ts';
import { lastSignOf, secondsBetween, type Dossier } from './dossier.ts';
import { appsSection, objectsSection, writesSection } from './listings.ts';
import { commitTitle, counts, duration, HANDOVER_NOTICE, number, SIDE_EFFECTS_TITLE, tally, when } from './wording.ts';

/** The sections of a report, in their order, for both Markdown and HTML. One that has no blocks is left out. */
export function sectionsOf(dossier: Dossier): Section[] {
  const sections = [
    notice,
    diagnosis,
    sideEffects,
    tallies,
    installation,
    next,
    handover,
    record,
    accepted,
    findings,
    timeline,
    appsSection,
    objectsSection,
    writesSection,
  ];
  return sections.map((section) => section(dossier)).filter(({ blocks }) => blocks.length > 0);
}

function notice({ team }: Dossier): Section {
  return {
    id: 'notice',
    title: 'Notice to the team',
    blocks: (team?.notice ?? []).map((prose) => ({ is: 'paragraph', prose })),
  };
}

function diagnosis({ result }: Dossier): Section {
  const blocks = (result.diagnosis ? partsOf(result.diagnosis) : []).map(([title, lines]): Block => ({
    is: 'paragraph',
    lead: `${title}:`,
    prose: lines.join(' '),
  }));
  return { id: 'diagnosis', title: 'Is it harmed?', blocks };
}

function sideEffects({ sideEffects: found }: Dossier): Section {
  const prose =
    'The tool did not write to these things. They belong to objects that Argo CD tracks, and changed during the migration.';
  const blocks: Block[] = [
    { is: 'paragraph', lead: 'Review these.', prose },
    { is: 'findings', findings: found, unfolded: true },
  ];
  return {
    id: 'side-effects',
    title: SIDE_EFFECTS_TITLE,
    remark: number(found.length),
    isUrgent: true,
    blocks: found.length > 0 ? blocks : [],
  };
}

function tallies({ result, unended }: Dossier): Section {
  return { id: 'counts', title: 'Counts', blocks: unended ? [] : [{ is: 'counts', counts: counts(result) }] };
}

function installation({ result: { installation: it, rehearsal, present, plan, planId } }: Dossier): Section {
  const all: [string, string | undefined][] = [
    [plan ? 'Plan to approve' : 'Approved plan', plan?.id ?? planId],
    ['Options of the plan', plan && commandLine(argumentsOf(plan.options))],
    ['Context', it?.context],
    ['Server', it?.server],
    ['Namespace', it?.namespace],
    ['Argo CD', it?.version],
    ['Label key', it?.labelKey],
    ['Tracking method now', present?.method],
    [rehearsal ? 'Tracking method after a run' : 'Tracking method', it?.method],
    ['Target method', it?.target],
    ['Installation id', it?.installationId],
  ];
  const facts = all.flatMap(([name, code]): [string, Cell][] => (code ? [[name, { code }]] : []));
  return {
    id: 'installation',
    title: 'Installation',
    blocks: facts.length > 0 ? [{ is: 'facts', head: ['Setting', 'Value'], facts }] : [],
  };
}

function next({ result }: Dossier): Section {
  // The reader has the report already.
  const commands = result.next?.filter((line) => commandIn(line) !== 'report') ?? [];
  return { id: 'next', title: 'Next', blocks: commands.length > 0 ? [{ is: 'commands', commands }] : [] };
}

function record(dossier: Dossier): Section {
  const { invocations } = dossier;
  const rows = invocations.map(
    ({ title, tone, by = 'not recorded', startedAt, endedAt, method, writes, exitCode, planId, stage, ending }) => [
      { badge: title, tone },
      { code: by },
      when(startedAt),
      endedAt ? duration(secondsBetween(startedAt, endedAt)) : '',
      method ? [...new Set([method.found, method.left])].join(' → ') : '',
      number(writes.length),
      String(exitCode ?? ''),
      {
        prose: [planId && `Under the plan \`${planId}\`.`, stage && `For \`${stage}\`.`, ending]
          .filter(Boolean)
          .join(' '),
      },
    ],
  );
  const columns = ['Invocation', 'By', 'Began', 'Lasted', 'Method', 'Writes', 'Exit', 'How it ended'];
  const blocks: Block[] = [
    { is: 'facts', head: ['The whole migration', ''], facts: recordFacts(dossier) },
    ...table(columns, rows, { weights: invocations.map(({ writes }) => writes.length) }),
  ];
  return { id: 'record', title: 'The record', blocks: rows.length > 0 && !dossier.team ? blocks : [] };
}

function handover({ result: { handover: commits = [] } }: Dossier): Section {
  const blocks = commits.flatMap((commit, index): Block[] => [
    { is: 'paragraph', prose: commitTitle(commit, index, commits) },
    { is: 'verbatim', text: commit.text },
  ]);
  return {
    id: 'handover',
    title: 'The commits to argocd-cm',
    blocks: commits.length > 0 ? [{ is: 'paragraph', prose: HANDOVER_NOTICE }, ...blocks] : [],
  };
}

function accepted({ acceptedRules, accepted: found }: Dossier): Section {
  const rows = acceptedRules.map(({ rule, invocation: { title, by = '' } }) => [{ code: rule }, title, { code: by }]);
  const blocks: Block[] = [
    ...table(['Rule', 'First in', 'By'], rows),
    { is: 'findings', findings: found, unfolded: true },
  ];
  return { id: 'accepted', title: 'What was accepted', blocks: rows.length > 0 ? blocks : [] };
}

function findings({ result }: Dossier): Section {
  const own = result.findings.filter(({ sideEffect }) => !sideEffect);
  return { id: 'findings', title: 'Findings', remark: number(own.length), blocks: [{ is: 'findings', findings: own }] };
}

function timeline({ timelines, result: { rehearsal } }: Dossier): Section {
  const remark = rehearsal ? 'on the copy, whose times say nothing of a run' : 'in working time, without pauses';
  return {
    id: 'timeline',
    title: 'Timeline',
    remark,
    blocks: timelines.length > 0 ? [{ is: 'timelines', timelines, isTimed: !rehearsal }] : [],
  };
}

/** The whole migration in a few facts. */
export function recordFacts({ invocations }: Dossier): [string, string][] {
  const [first, last] = [invocations[0], invocations.at(-1)];
  if (!first || !last) return [];
  const methods = invocations.flatMap(({ method }) => (method ? [method.found, method.left] : []));
  const path = methods.filter((method, index) => method !== methods[index - 1]);
  const operators = new Set(invocations.flatMap(({ by }) => by?.replace(/ pid \d+$/, '') ?? []));
  const outcomes = invocations.flatMap(({ writes }) => writes.map(({ outcome }) => outcome));
  const writes = tally(outcomes, ['made', 'repeated', 'failed', 'unconfirmed']).map(
    ([word, count]) => `${number(count)} ${word}`,
  );
  return [
    ['Tracking method', path.length === 1 ? `${path.join()}, unchanged` : path.join(' → ') || 'not recorded'],
    ['By', [...operators].join(', ') || 'not recorded'],
    ['From', when(first.startedAt)],
    ['To', when(lastSignOf(last))],
    ['Writes', writes.join(', ') || 'none'],
  ];
}
