import { posix } from 'node:path';
import { dig } from '../common/values.ts';
import type { Application } from './application.ts';

/** The words by which Helm values are seen to set the method or the ignore rule, however they spell the key. */
export const SETTING_WORDS = /resourceTrackingMethod|ignoreDifferences\\*\.all/;

/** Where an Application takes manifests or values from. It holds no credentials and no values. */
export interface Origin {
  repository: string;
  path?: string;
  chart?: string;
  revision: string;
  /** The name by which the value files of other sources refer to it. */
  ref?: string;
  valueFiles: string[];
  isHelm: boolean;
  /** The values in the Application itself, which overrule every file, set the method or the ignore rule. */
  setsInline: boolean;
}

export function originsOf({ spec, status }: Application): Origin[] {
  const dry = dig(spec, 'sourceHydrator', 'drySource');
  const sources: unknown[] = dry ? [dry] : spec.sources?.length ? spec.sources : spec.source ? [spec.source] : [];
  const types = status?.sourceTypes ?? [status?.sourceType];
  return sources.map((source, index) => {
    const text = (field: string): string | undefined => {
      const value = dig(source, field);
      return typeof value === 'string' && value !== '' ? value : undefined;
    };
    const inline = ['values', 'valuesObject', 'parameters'].map((field) => dig(source, 'helm', field));
    return {
      repository: withoutCredentials(text('repoURL') ?? ''),
      path: text('path'),
      chart: text('chart'),
      revision: text('targetRevision') ?? 'HEAD',
      ref: text('ref'),
      valueFiles: [dig(source, 'helm', 'valueFiles')]
        .flat()
        .flatMap((file) => (typeof file === 'string' ? withoutCredentials(file) : [])),
      isHelm: text('chart') !== undefined || types[index] === 'Helm',
      setsInline: SETTING_WORDS.test(JSON.stringify(inline)),
    };
  });
}

/** An address less its user, password and query. The user of `git@host:path` stays, as people know it that way. */
export function withoutCredentials(address: string): string {
  return address.replace(/^([\w+.-]+:\/\/).*@|^[^/@]*:.*@/s, '$1').replace(/\?.*/s, '');
}

/** The same text for every way to write a repository's address. */
export function repositoryKey(address: string): string {
  return withoutCredentials(address)
    .toLowerCase()
    .replace(/^([\w+.-]+:\/\/|[^/@]*@)/, '')
    .replace(/:(\d+\/)?/, '/')
    .replace(/(\.git)?\/?$/, '');
}

export const isCommitId = (revision: string): boolean => /^[\da-f]{40}$/.test(revision);

/** The file whose values count last for a Helm source, with the source that has it, if it is in a repository. */
export function lastValueFile(helm: Origin, all: Origin[]): { origin: Origin; file: string } | undefined {
  const file = helm.valueFiles.at(-1);
  const [, ref, rest = ''] = /^\$([^/]+)\/(.*)$/.exec(file ?? '') ?? [];
  const origin = all.find((other) => ref !== undefined && other.ref === ref);
  if (origin) return { origin, file: rest };
  if (helm.path === undefined || file?.includes('://')) return undefined;
  return { origin: helm, file: file?.startsWith('/') ? file.slice(1) : posix.join(helm.path, file ?? 'values.yaml') };
}
