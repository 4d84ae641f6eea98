import { commandLine } from '../common/text.ts';
import { isRecord } from '../common/values.ts';
import type { ResourceName } from '../tracking/application.ts';
import { LAST_APPLIED } from '../tracking/id.ts';
import { withoutNote } from '../tracking/leftover.ts';
import type { MarkPatch } from '../tracking/patches.ts';
import { POD_CONTEXT, resourceName, type Target } from './ports.ts';

/** The flag that aims kubectl at a context. */
export function contextFlag(context: string): string[] {
  return context === POD_CONTEXT ? [] : ['--context', context];
}

export function kubectlLine(context: string, target: Target, verb: string[], rest: string[] = []): string {
  const scope = target.namespace ? ['-n', target.namespace] : [];
  const object = `${resourceName(target.kind)}/${target.name}`;
  return commandLine(['kubectl', ...contextFlag(context), ...scope, ...verb, object, ...rest]);
}

/** The kubectl commands that make a patch. Last-applied and an app's source can hold secrets, and are not shown. */
export function describePatch(context: string, target: Target, patch: object): string {
  const { metadata, ...body } = patch as Partial<MarkPatch>;
  const { [LAST_APPLIED]: applied, ...annotations } = metadata?.annotations ?? {};
  const edit = (verb: string, changes: Record<string, string | null> = {}): string | undefined => {
    const pairs = Object.entries(changes).map(([key, value]) => (value === null ? `${key}-` : `${key}=${value}`));
    return pairs.length > 0 ? kubectlLine(context, target, [verb], ['--overwrite', ...pairs]) : undefined;
  };
  const lines = [
    edit('label', metadata?.labels),
    edit('annotate', annotations),
    Object.keys(body).length > 0 && kubectlLine(context, target, ['patch'], ['--type', 'merge', '-p', shown(body)]),
    applied && `${kubectlLine(context, target, ['apply', 'edit-last-applied'])} # its tracking metadata only`,
  ];
  return lines.filter(Boolean).join(' && ');
}

export function resourceArguments({ group = '', kind, namespace = '', name }: ResourceName): string[] {
  return [`--group=${group}`, `--kind=${kind}`, `--namespace=${namespace}`, `--resource-name=${name}`];
}

export function patchResourceArguments(app: string, resource: ResourceName, patch: string): string[] {
  const how = ['--patch-type=application/merge-patch+json', `--patch=${patch}`];
  return ['app', 'patch-resource', app, ...resourceArguments(resource), ...how];
}

/** JSON with the fields that can hold secrets left out. */
export function shown(patch: object): string {
  return JSON.stringify(patch, (field, value: unknown) => {
    if (field === 'value' && typeof value === 'string') return withoutNote(value);
    const hidden = field === LAST_APPLIED || field === 'source' || field === 'sources' || field === 'operationState';
    return hidden && (isRecord(value) || Array.isArray(value) || typeof value === 'string') ? '(not shown)' : value;
  });
}
