import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { z } from 'zod';
import { buildProgram } from '../../src/cli/program.ts';
import { resultSchema } from '../../src/state/output.ts';
import { CATALOGUE } from '../../steps/catalogue.ts';
import { statechart, stepTable, table } from './runbook.ts';

export const ROOT = join(import.meta.dirname, '../..');

function findings() {
  return ['blocker', 'warning', 'info']
    .flatMap((level) => [
      `## ${{ blocker: 'Blockers', warning: 'Warnings', info: 'Information' }[level]}`,
      ...Object.entries(CATALOGUE)
        .filter(([, { severity }]) => severity === level)
        .map(([code, { title, reason, outcome }]) => {
          const exit = outcome ? ` Exit code ${outcome === 'incomplete' ? 3 : 2}.` : '';
          return `### ${code}\n\n**${title}.** ${reason}${exit}`;
        }),
    ])
    .join('\n\n');
}

function commands() {
  const { commands: all } = buildProgram(async () => {});
  const cell = (text) => text.replaceAll('|', '\\|');
  const flags = new Map(all.flatMap(({ options }) => options).map((option) => [option.long, option]));
  const commandRow = (command) => {
    const usage = [command.name(), command.usage().replace(/\[options\] ?/, '')].join(' ').trim();
    return [`\`${usage}\``, command.description()];
  };
  const flagRow = ({ flags: spelling, description, argChoices }) => {
    const choices = argChoices?.map((choice) => `\`${choice}\``).join(', ');
    return [`\`${cell(spelling)}\``, cell(choices ? `${description} (choices: ${choices})` : description)];
  };
  return [
    table(['Command', 'Does'], all.map(commandRow)),
    table(['Flag', 'Does'], [...flags.values()].map(flagRow)),
  ].join('\n\n');
}

function stopReasons() {
  const rows = resultSchema.shape.stopReason.description.split('\n').map((line) => /^([\w-]+): (.+)$/.exec(line));
  return table(
    ['`stopReason`', 'Meaning'],
    rows.map(([, reason, meaning]) => [`\`${reason}\``, meaning]),
  );
}

/** Each generated file as it should be. In a page, each generated part lies between two comments. */
export async function generatedFiles() {
  const files = {
    'docs/output.schema.json': `${JSON.stringify(z.toJSONSchema(resultSchema, { io: 'input' }), null, 2)}\n`,
  };
  for (const [path, ...texts] of [
    ['docs/architecture.md', statechart(), stepTable()],
    ['docs/findings.md', findings()],
    ['docs/commands.md', commands(), stopReasons()],
  ]) {
    const filepath = join(ROOT, path);
    const page = readFileSync(filepath, 'utf8').replace(
      /(<!-- generated.*-->)[^]*?(<!-- end -->)/g,
      (_, start, end) => `${start}\n\n${texts.shift()}\n\n${end}`,
    );
    files[path] = await format(page, { ...(await resolveConfig(filepath)), filepath });
  }
  return files;
}
