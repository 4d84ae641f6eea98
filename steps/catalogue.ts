import { APPROVAL_CODES } from '../src/approval/codes.ts';
import { APP_CODES } from '../src/apps/codes.ts';
import { AUDIT_CODES } from '../src/audit/codes/index.ts';
import { RetrackError } from '../src/common/errors.ts';
import { findingsOf, type Entry, type Finding } from '../src/findings/finding.ts';
import { MARK_CODES } from '../src/marks/codes.ts';
import { SETTING_CODES } from '../src/setting/codes.ts';
import { MERGED_CODES, RETIRED_CODES } from '../src/state/released.ts';
import { WINDOW_CODES } from './old-windows.ts';

/** Every finding. Each wing declares those that it raises. `npm run docs` writes docs/findings.md from this. */
export const CATALOGUE = {
  ...AUDIT_CODES,
  ...APPROVAL_CODES,
  ...MARK_CODES,
  ...SETTING_CODES,
  ...APP_CODES,
  ...WINDOW_CODES,
};

export const finding = findingsOf(CATALOGUE);

export const entryOf = (code: string): Entry | undefined =>
  Object.hasOwn(CATALOGUE, code) ? (CATALOGUE as Record<string, Entry>)[code] : undefined;

export const needsAttention = ({ code }: Finding): boolean => entryOf(code)?.outcome !== undefined;

export function requireCode(code: string): Entry {
  const [entry, heir] = [entryOf(code), MERGED_CODES.get(code)];
  if (entry) return entry;
  if (heir) throw new RetrackError(`The finding code "${code}" has become "${heir}".`, `Use ${heir} in its place.`);
  if (!RETIRED_CODES.test(code)) {
    throw new RetrackError(`There is no finding code "${code}".`, '`argocd-retrack explain` lists them.');
  }
  throw new RetrackError(
    `The finding code "${code}" is gone: it is from an earlier release, and nothing raises it now.`,
    'Leave it out. `argocd-retrack explain` lists the codes that there are.',
  );
}
