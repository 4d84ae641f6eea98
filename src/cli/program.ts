import { Command, Option } from 'commander';
import { requireCode } from '../../steps/catalogue.ts';
import { packageVersion } from '../common/process.ts';
import { fromRows, takenBy, type Flags, type NamedRow } from '../state/options/table.ts';
import { completion, explain } from './commands/help.ts';
import { audit, rehearsal, resume, rollback, run, snapshot, verify } from './commands/migrate.ts';
import { release } from './commands/release.ts';
import { report } from './commands/report.ts';
import { status } from './commands/status.ts';
import { demo } from './demo/demo.ts';
import type { Action } from './invocation.ts';

interface Definition {
  usage: string;
  about: string;
  action: Action;
  examples: string[];
}

const definitions = (): Definition[] => [
  {
    usage: 'demo',
    about: 'migrate a bundled example in memory; needs nothing but Node.js',
    action: demo,
    examples: ['demo'],
  },
  {
    usage: 'audit',
    about: 'read the installation and report what a migration would break',
    action: audit,
    examples: ['audit --context prod -n argocd', 'audit --probe', 'audit --grep ./pipelines -o json'],
  },
  {
    usage: 'rehearse',
    about: 'run the whole runbook on a copy, and show every write and how it ends',
    action: rehearsal,
    examples: ['rehearse', 'rehearse -o json > plan.json', 'rehearse --snapshot prod.json --to annotation+label'],
  },
  {
    usage: 'run',
    about: 'migrate, or repair an installation that is already flipped',
    action: run,
    examples: [
      'run',
      'run --until review',
      'run --handover',
      'run --plan plan.json --project shop --yes',
      'run --yes --sync canary --accept selector-breaks=ServiceMonitor/shop/web',
    ],
  },
  {
    usage: 'resume',
    about: 'go on from the checkpoint',
    action: resume,
    examples: ['resume', 'resume --yes --exclude argocd/legacy'],
  },
  {
    usage: 'status',
    about: "show the checkpoint beside the cluster's method, ignore rule and Lease, and the apps that are left",
    action: status,
    examples: ['status'],
  },
  {
    usage: 'verify',
    about: 'scan afresh and give every object a state; needs no checkpoint',
    action: verify,
    examples: ['verify', 'verify -o json'],
  },
  {
    usage: 'release [apps...]',
    about: 'lift the holds or the freeze that an earlier release has left',
    action: release,
    examples: ['release argocd/shop', 'release --all'],
  },
  {
    usage: 'rollback',
    about: 'go back to label tracking, from any point, with no sync',
    action: rollback,
    examples: ['rollback --dry-run', 'rollback'],
  },
  {
    usage: 'snapshot <file>',
    about: 'save a copy of the installation to rehearse on; it holds no Secret data',
    action: snapshot,
    examples: ['snapshot prod.json'],
  },
  {
    usage: 'report <file>',
    about: 'write the last run, or a saved JSON output, as Markdown or HTML; - is stdout',
    action: report,
    examples: ['report migration.html', 'report ticket.md --from rehearsal.json'],
  },
  {
    usage: 'explain [code]',
    about: 'explain a finding, or list them all',
    action: explain,
    examples: ['explain selector-breaks'],
  },
  {
    usage: 'completion <shell>',
    about: 'print the completion script for bash, zsh or fish',
    action: (invocation) => completion(invocation, buildProgram()),
    examples: ['completion bash > ~/.local/share/bash-completion/completions/argocd-retrack'],
  },
];

const EXIT_CODES = 'Exit codes: 0 done or clean, 1 error, 2 needs attention, 3 incomplete, 130 interrupted.';

export function buildProgram(
  perform: (command: string, action: Action, args: string[], flags: Flags) => Promise<void> = async () => {},
): Command {
  const examples = (lines: string[]): string =>
    `\nExamples:\n${lines.map((line) => `  argocd-retrack ${line}\n`).join('')}`;
  const program = new Command('argocd-retrack')
    .description('Move Argo CD from label to annotation resource tracking, and do no harm.')
    .version(packageVersion())
    .exitOverride()
    .configureOutput({ outputError() {} })
    .addHelpText('after', `${examples(['demo', 'audit', 'rehearse', 'run'])}\n${EXIT_CODES}`);
  for (const { usage, about, action, examples: lines } of definitions()) {
    const command = program.command(usage).description(about).addHelpText('after', examples(lines));
    const rows = takenBy(command.name());
    for (const row of rows) command.addOption(optionFor(row));
    const given = (row: NamedRow): unknown => command.getOptionValue(optionFor(row).attributeName());
    command.action(() => {
      const flags = fromRows(rows, given);
      for (const rule of flags.accepted ?? []) requireCode(rule.split('=')[0] ?? '');
      return perform(command.name(), action, command.args, flags);
    });
  }
  return program;
}

function optionFor({ flag, help, value }: NamedRow): Option {
  const option = new Option(flag, help);
  if (value.choices) return option.choices(value.choices);
  return value.parse ? option.argParser((text, earlier) => value.parse?.(text, earlier)) : option;
}
