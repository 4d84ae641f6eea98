import { CATALOGUE, finding, requireCode } from '../../../steps/catalogue.ts';
import type { Entry } from '../../findings/finding.ts';
import { bareResult } from '../../machine/result/conclude.ts';
import type { Action } from '../invocation.ts';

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
