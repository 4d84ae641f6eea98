import type { Command } from 'commander';
import { CATALOGUE, finding, requireCode } from '../../../steps/catalogue.ts';
import { RetrackError } from '../../common/errors.ts';
import type { Entry } from '../../findings/finding.ts';
import { bareResult } from '../../machine/result/conclude.ts';
import type { Action, Invocation } from '../invocation.ts';

export const explain: Action = async ({ args: [code], flags, terminal }) => {
  const entries: [string, Entry][] = code === undefined ? Object.entries(CATALOGUE) : [[code, requireCode(code)]];
  if (flags.output === 'json') {
    const findings = entries.map(([one, { title, reason }]) =>
      finding(one as keyof typeof CATALOGUE, `${title}. ${reason}`),
    );
    return { ...bareResult('explain', 'ok'), findings };
  }
  const lines = entries.flatMap(([one, { severity, title, reason, fix }]) =>
    code === undefined
      ? `${one.padEnd(28)} ${severity.padEnd(8)} ${title}`
      : [`${one} (${severity}): ${title}`, '', reason, '', `Fix: ${fix}`, '', `See docs/findings.md#${one}`],
  );
  return void terminal.say(lines);
};

const CODES = Object.keys(CATALOGUE).join(' ');

/** Prints a completion script. It is generated from the program's own commands and flags. */
export async function completion({ args: [shell = ''] }: Invocation, program: Command): Promise<undefined> {
  const scripts = new Map([
    ['bash', () => bash(program)],
    ['zsh', () => `autoload -U +X bashcompinit && bashcompinit\n${bash(program)}`],
    ['fish', () => fish(program)],
  ]);
  const script = scripts.get(shell);
  if (!script) throw new RetrackError(`There is no completion for "${shell}".`, 'Choose bash, zsh or fish.');
  process.stdout.write(script());
  return undefined;
}

function bash({ commands }: Command): string {
  const values = new Map(
    commands
      .flatMap(({ options }) => options)
      .flatMap(({ long, argChoices }) => (argChoices ? [[long, argChoices.join(' ')] as const] : [])),
  );
  const flags = commands.map(
    (command) => `      ${command.name()}) offer='${command.options.map(({ long }) => long).join(' ')} --help' ;;`,
  );
  return `_argocd_retrack() {
  local word=\${COMP_WORDS[COMP_CWORD]} offer=
  if [ "$COMP_CWORD" = 1 ]; then
    offer='${commands.map((command) => command.name()).join(' ')} --help --version'
  elif [ "\${word#-}" != "$word" ]; then
    case \${COMP_WORDS[1]} in
${flags.join('\n')}
    esac
  else
    case \${COMP_WORDS[COMP_CWORD-1]} in
${[...values].map(([flag, choices]) => `      ${flag}) offer='${choices}' ;;`).join('\n')}
      --accept|explain) offer='${CODES}' ;;
    esac
  fi
  COMPREPLY=($(compgen -W "$offer" -- "$word"))
}
complete -o default -F _argocd_retrack argocd-retrack
`;
}

function fish({ commands }: Command): string {
  const lines = commands.flatMap((command) => {
    const within = `-n '__fish_seen_subcommand_from ${command.name()}'`;
    const flags = command.options.map(({ long = '', argChoices, required }) => {
      const values = long === '--accept' ? CODES : argChoices?.join(' ');
      return `${within} -l ${long.slice(2)}${values ? ` -x -a '${values}'` : required ? ' -r' : ''}`;
    });
    return [
      `-n __fish_use_subcommand -f -a ${command.name()}`,
      ...flags,
      ...(command.name() === 'explain' ? [`${within} -f -a '${CODES}'`] : []),
    ];
  });
  return lines.map((line) => `complete -c argocd-retrack ${line}\n`).join('');
}
