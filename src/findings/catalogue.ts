import type { Finding } from '../common/result.ts';
import { DIAGNOSIS } from './codes/diagnosis.ts';
import type { Entry } from './codes/entry.ts';
import { HANDOVER } from './codes/handover.ts';
import { CHANGE_CONTROL, INSTALLATION } from './codes/installation.ts';
import { LADDER } from './codes/ladder.ts';
import { OBJECTS } from './codes/objects.ts';
import { OPERATORS, REACTIONS } from './codes/reactions.ts';
import { RELEASED } from './codes/released.ts';
import { RENDER_CODES } from './codes/renders.ts';
import { REVIEW } from './codes/review.ts';
import { SELECTORS } from './codes/selectors.ts';
import { SYNC } from './codes/sync.ts';

/** Every finding. A code, once released, keeps its name. `npm run docs` writes docs/findings.md from this. */
export const CATALOGUE = {
  ...SELECTORS,
  ...OBJECTS,
  ...INSTALLATION,
  ...DIAGNOSIS,
  ...REVIEW,
  ...RENDER_CODES,
  ...LADDER,
  ...HANDOVER,
  ...RELEASED,
  ...SYNC,
  ...OPERATORS,
  ...REACTIONS,
  ...CHANGE_CONTROL,
};

export type Code = keyof typeof CATALOGUE;

export function isCode(text: string): text is Code {
  return Object.hasOwn(CATALOGUE, text);
}

export function finding(
  code: Code,
  message: string,
  details: Partial<Omit<Finding, 'code' | 'message'>> = {},
): Finding {
  const { severity, fix, curedByLabel } = CATALOGUE[code];
  return { code, severity, message, fix, ...(curedByLabel && !details.fix && { curedByLabel }), ...details };
}

export function entryOf(code: string): Entry | undefined {
  return isCode(code) ? CATALOGUE[code] : undefined;
}

export function needsAttention({ code }: Finding): boolean {
  return entryOf(code)?.outcome !== undefined;
}
