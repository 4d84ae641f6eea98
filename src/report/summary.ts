import type { Finding, Result } from '../common/result.ts';
import { pluralise } from '../common/text.ts';
import type { Installation } from '../installation/installation.ts';
import type { Execution } from '../machine/execute.ts';

export const isOpenBlocker = ({ severity, accepted }: Finding): boolean => severity === 'blocker' && !accepted;

/** How the command ended, in a sentence or two. */
export function summarise(
  installation: Installation,
  { ending, lastStep, steps }: Execution,
  outcome: Result['outcome'],
  findings: Finding[],
): string {
  const { session } = installation;
  const blockers = pluralise(findings.filter(isOpenBlocker).length, 'blocker');
  const blocked = findings.some(isOpenBlocker);
  const written = session.lease ? '' : ' Nothing was written.';
  const fixFirst = blocked ? ' Carry out the Fix of each blocker first.' : '';
  const caveat = {
    ok: '',
    error: '',
    attention: ' Some things need attention.',
    incomplete: ' Not everything could be read.',
  }[outcome];
  if (ending === 'interrupted') return `Interrupted in ${lastStep}.${written}`;
  if (ending === 'failed') return `Failed in ${lastStep}.${written}`;
  if (ending === 'paused' && session.options.pastBlockers) return `A run would pause after ${lastStep}.${caveat}`;
  if (ending === 'paused') return `Paused after ${lastStep}.${written}${caveat}`;
  if (ending === 'stopped') {
    if (steps.some(({ name }) => name === 'undo')) {
      return `The review found ${blockers}. Every label is as it was, and the method is ${installation.settings.method}.${fixFirst}`;
    }
    if (!session.lease) return `Stopped at the gate: ${blocked ? blockers : 'not confirmed'}.${written}${fixFirst}`;
    if (session.options.pastBlockers) return `A run would stop in ${lastStep}: ${steps.at(-1)?.summary}.`;
    return `Stopped in ${lastStep}: ${steps.at(-1)?.summary}.`;
  }
  if (session.options.intent === 'audit') {
    return `The audit found ${blocked ? blockers : 'no blocker'}.${outcome === 'incomplete' ? caveat : ''}${fixFirst}`;
  }
  const { method } = installation.settings;
  const end = `${steps.at(-1)?.summary}.${caveat}`;
  if (!session.options.pastBlockers) return `Argo CD tracks by ${method}; ${end}`;
  const lead = blocked ? `A run would stop for ${blockers}. With all accepted, it` : 'A run';
  return `${lead} would leave Argo CD tracking by ${method}, with ${end}`;
}
