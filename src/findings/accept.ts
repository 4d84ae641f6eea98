import { RetrackError } from '../errors.ts';
import type { Finding } from '../report/result.ts';
import { nameOf } from '../tracking/object.ts';
import { isCode } from './catalogue.ts';

/** Checks the values of `--accept`: `CODE`, `CODE=APP` or `CODE=OBJECT`, separated by commas. */
export function parseAccepted(text: string): string[] {
  return text.split(',').map((part) => {
    const rule = part.trim();
    const code = rule.split('=')[0] ?? '';
    if (!isCode(code)) {
      throw new RetrackError(`There is no finding code "${code}".`, '`argocd-retrack explain` lists them.');
    }
    if (rule.endsWith('=')) {
      throw new RetrackError(
        `--accept ${rule} names nothing.`,
        'Add an app (argocd/shop) or object (Service/shop/web).',
      );
    }
    return rule;
  });
}

export function isAccepted(
  accepted: string[],
  { code, app, object, file }: Pick<Finding, 'code' | 'app' | 'object' | 'file'>,
): boolean {
  const objectNames = object ? [nameOf(object), `${object.cluster}:${nameOf(object)}`] : [];
  const scopes = [app, app?.split('/')[1], file, ...objectNames].filter(Boolean);
  return accepted.includes(code) || scopes.some((scope) => accepted.includes(`${code}=${scope}`));
}

export function openBlockers(accepted: string[], findings: Finding[]): Finding[] {
  return findings.filter((finding) => finding.severity === 'blocker' && !isAccepted(accepted, finding));
}
