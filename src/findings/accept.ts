import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { RetrackError } from '../common/errors.ts';
import { nameOf } from '../common/kube-object.ts';
import type { Finding } from './finding.ts';

const NEVER_ACCEPTED = 'plan-differs';

export type Subject = Pick<Finding, 'code' | 'app' | 'object' | 'file'>;

/** Splits the value of `--accept`: `CODE`, `CODE=APP` or `CODE=OBJECT`, separated by commas. `\,` is a comma. */
export function parseAccepted(text: string): string[] {
  return text.split(/(?<!\\),/).map((part) => {
    const rule = part.trim().replaceAll('\\,', ',');
    const code = rule.split('=')[0] ?? '';
    if (code === NEVER_ACCEPTED) {
      throw new RetrackError(`${code} cannot be accepted.`, 'Rehearse again, and have the new plan approved.');
    }
    if (rule.endsWith('=')) {
      throw new RetrackError(
        `--accept ${rule} names nothing.`,
        'Add an app (argocd/shop) or object (Service/shop/web).',
      );
    }
    // A rule is stored, so the file that it names must be the same from any folder.
    const subject = rule.slice(code.length + 1);
    return code === 'script-selects-apps' && existsSync(subject) ? `${code}=${resolve(subject)}` : rule;
  });
}

export function isAccepted(accepted: string[], { code, app, object, file }: Subject): boolean {
  if (code === NEVER_ACCEPTED) return false;
  const scopes = [
    ...(app ? [app, app.split('/')[1]] : []),
    ...(file ? [file, resolve(file)] : []),
    ...(object ? [nameOf(object), `${object.cluster}:${nameOf(object)}`] : []),
  ];
  return accepted.includes(code) || scopes.some((scope) => accepted.includes(`${code}=${scope}`));
}

/** The narrowest rule that accepts a finding, if it has something to name. */
export function acceptRule({ code, app, object, file }: Subject, withCluster: boolean): string | undefined {
  const place = object && (withCluster ? `${object.cluster}:${nameOf(object)}` : nameOf(object));
  const scope = place ?? file ?? app;
  return scope && `${code}=${scope}`;
}

export const isOpenBlocker = ({ severity, accepted }: Finding): boolean => severity === 'blocker' && !accepted;

/** These report a change that has already happened. Accepting one says that someone has looked, and allows no write. */
export const OF_THE_PAST = ['side-effect', 'sync-changed-object', 'sync-request-met'];
