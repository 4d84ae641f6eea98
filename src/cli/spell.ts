import { commandLine } from '../cluster/commands.ts';
import type { Finding, Result } from '../common/result.ts';
import { argumentsOf, type Print, type SuggestedFlags } from '../session/suggestion.ts';
import { type Flags, flagsTakenBy } from './flags.ts';

const PROGRAM = 'argocd-retrack';

/** Prints suggestions in full, with the flags that make them mean the same installation and the same plan. */
export function printer(given: Flags, canAsk: boolean): Print {
  return ({ command, args, flags, consent }) => {
    const all: SuggestedFlags = { ...carried(given), until: given.until, step: given.step, ...flags };
    // A command without --until would go past the step that the operator agreed to, so it does not get --yes.
    const goesFurther = all.until !== undefined && !flagsTakenBy(command).has('until');
    all.yes = !canAsk && !goesFurther && (consent === 'shown' || (consent === 'same' && given.yes));
    if (command === 'rehearse' || flags?.dryRun) all.snapshot = given.snapshot;
    return commandLine([PROGRAM, command, ...argumentsOf(onlyFor(command, all), args)]);
  };
}

/** Adds this invocation's flags, such as --context, to the commands in a result's fixes and remedy. */
export function aimResult(result: Result, given: Flags): Result {
  const { findings, error } = result;
  return {
    ...result,
    findings: findings.map((found) => aimFinding(found, given)),
    ...(error && { error: { ...error, remedy: aimText(error.remedy, given) } }),
  };
}

export function aimFinding(found: Finding, given: Flags): Finding {
  const commands = found.commands?.map((line) => aimLine(line, given));
  return { ...found, fix: aimText(found.fix, given), ...(commands && { commands }) };
}

function aimText(text: string, given: Flags): string {
  return text.replace(/`((?:argocd-retrack|argocd app) [^`]+)`/g, (_, line: string) => `\`${aimLine(line, given)}\``);
}

/** Adds the flags that a command line lacks. It edits text, because checkpoints store a finding's commands as text. */
function aimLine(line: string, given: Flags): string {
  if (line.startsWith('argocd app ')) return given.core ? line.replace(/(?= -- )|$/, ' --core') : line;
  const command = /^argocd-retrack ([a-z]+)/.exec(line)?.[1];
  if (command === undefined || !flagsTakenBy(command).has('context') || line.endsWith(' --help')) return line;
  const added = Object.entries(onlyFor(command, carried(given))).flatMap(([name, value]: [string, unknown]) => {
    const words = argumentsOf({ [name]: value });
    return `${line} `.includes(` ${words[0]} `) && name !== 'accept' && name !== 'exclude' ? [] : words;
  });
  if (added.length === 0) return line;
  const at = line.includes(' -- ') ? line.indexOf(' -- ') : line.length;
  return `${line.slice(0, at)} ${commandLine(added)}${line.slice(at)}`;
}

/** Returns the flags that carry over to later commands, without those that concern only this invocation. */
function carried({ all, dryRun, snapshot, until, step, yes, ...lasting }: Flags): SuggestedFlags {
  return lasting;
}

function onlyFor(command: string, flags: SuggestedFlags): SuggestedFlags {
  const taken = flagsTakenBy(command);
  // Accepting a blocker of the migration does not mean agreeing to lift a hold.
  if (command === 'release') taken.delete('accept');
  if (command === 'explain') taken.clear();
  return Object.fromEntries(Object.entries(flags).filter(([name]) => taken.has(name)));
}
