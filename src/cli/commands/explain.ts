import { requireCode } from '../../findings/accept.ts';
import { CATALOGUE, finding, type Code } from '../../findings/catalogue.ts';
import { bareResult } from '../../machine/result/conclude.ts';
import type { Action } from '../invocation.ts';

export const explain: Action = async ({ args: [code], flags, terminal }) => {
  if (code !== undefined) requireCode(code);
  const codes = code === undefined ? (Object.keys(CATALOGUE) as Code[]) : [code];
  if (flags.output === 'json') {
    return {
      ...bareResult('explain', 'ok'),
      findings: codes.map((one) => finding(one, `${CATALOGUE[one].title}. ${CATALOGUE[one].reason}`)),
    };
  }
  if (code === undefined) {
    terminal.say(codes.map((one) => `${one.padEnd(28)} ${CATALOGUE[one].severity.padEnd(8)} ${CATALOGUE[one].title}`));
  } else {
    const { severity, title, reason, fix } = CATALOGUE[code];
    terminal.say([
      `${code} (${severity}): ${title}`,
      '',
      reason,
      '',
      `Fix: ${fix}`,
      '',
      `See docs/findings.md#${code}`,
    ]);
  }
  return undefined;
};
