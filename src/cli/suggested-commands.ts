import { sealed } from '../approval/plan-file.ts';
import { commandLine } from '../common/text.ts';
import { OF_THE_PAST } from '../findings/accept.ts';
import type { Finding } from '../findings/finding.ts';
import { argumentsOf, type Print } from '../state/options/run-options.ts';
import { fromRows, ROWS, takenBy, type Flags } from '../state/options/table.ts';
import type { Result } from '../state/output.ts';

const PROGRAM = 'argocd-retrack';

/** Prints suggestions in full, with the flags that make them mean the same installation and the same plan. */
export function printer(given: Flags, canAsk: boolean): Print {
  return ({ command, args, flags, consent }) => {
    const all: Flags = { ...carried(given), until: given.until, stepwise: given.stepwise, ...flags };
    // A command without --until would go past the step that the operator agreed to, so it does not get --yes.
    const goesFurther = all.until !== undefined && !takes(command, 'until');
    all.yes = !canAsk && !goesFurther && (consent === 'shown' || (consent === 'same' && given.yes));
    if (command === 'rehearse' || flags?.dryRun) all.snapshot = given.snapshot;
    return commandLine([PROGRAM, command, ...argumentsOf(onlyFor(command, all), args)]);
  };
}

/** Adds this invocation's flags, such as --context, to the commands in a result's fixes and remedy, and seals its plan. */
export function aimResult(result: Result, given: Flags): Result {
  const { findings, error } = result;
  return sealed({
    ...result,
    findings: findings.map((found) => aimFinding(found, given)),
    ...(error && { error: { ...error, remedy: aimText(error.remedy, given) } }),
  });
}

export function aimFinding(found: Finding, given: Flags): Finding {
  const commands = found.commands?.map((line) => aimLine(line, given));
  return { ...found, fix: aimText(found.fix, given), ...(commands && { commands }) };
}

function aimText(text: string, given: Flags): string {
  return text.replace(/`((?:argocd-retrack|argocd app) [^`]+)`/g, (_, line: string) => `\`${aimLine(line, given)}\``);
}

/** Adds the flags that a command line lacks. It only rewords: nothing that a run does depends on it. */
function aimLine(line: string, given: Flags): string {
  if (line.startsWith('argocd app ')) return given.core ? line.replace(/(?= -- )|$/, ' --core') : line;
  const command = /^argocd-retrack ([a-z]+)/.exec(line)?.[1];
  if (command === undefined || !takes(command, 'context') || line.endsWith(' --help')) return line;
  const added = Object.entries(onlyFor(command, carried(given))).flatMap(([name, value]: [string, unknown]) => {
    const words = argumentsOf({ [name]: value });
    return `${line} `.includes(` ${words[0]} `) && name !== 'accepted' && name !== 'excluded' ? [] : words;
  });
  if (added.length === 0) return line;
  const at = line.includes(' -- ') ? line.indexOf(' -- ') : line.length;
  return `${line.slice(0, at)} ${commandLine(added)}${line.slice(at)}`;
}

/** The flags that carry over to later commands. */
const carried = (given: Flags): Flags =>
  fromRows(ROWS, ({ name, oneCommand }) => (oneCommand ? undefined : given[name]));

const takes = (command: string, flag: keyof Flags): boolean => takenBy(command).some(({ name }) => name === flag);

function onlyFor(command: string, flags: Flags): Flags {
  // Accepting a blocker of the migration does not mean agreeing to lift a hold.
  const given = {
    ...flags,
    ...(command === 'release' && { accepted: undefined }),
    ...(command === 'report' && { projects: undefined }),
  };
  return fromRows(command === 'explain' ? [] : takenBy(command), ({ name }) => given[name]);
}

/** Under a plan, a Fix with a flag that needs approval has to lead to a rehearsal, or following it would be refused. */
export function fixUnderPlan(fix: string, planned: Flags): string {
  const needsApproval = new RegExp(`--(accept (?!${OF_THE_PAST.join('|')})|to |settle)`);
  if (!needsApproval.test(fix)) return fix;
  const rehearse = commandLine(['rehearse', ...argumentsOf(onlyFor('rehearse', planned))]);
  const text = fix.replace(/`(?:argocd-retrack )?(?:run|resume) ([^`]+)`/g, (line, flags: string) =>
    needsApproval.test(flags) ? `\`${rehearse} ${flags}\`` : line,
  );
  return `${text} This run is held to a plan, so such a flag goes to \`rehearse\`, and the new plan has to be approved.`;
}
