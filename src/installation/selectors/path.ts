import type { KubeObject } from '../../common/kube-object.ts';
import { isRecord } from '../../common/values.ts';

export type Path = readonly (string | number)[];

/** `spec.rules[0].expr`, `data["rules.yaml"]`. */
export function formatPath(path: Path): string {
  return path
    .map((step, index) => {
      if (typeof step === 'number') return `[${step}]`;
      if (!/^[A-Za-z_]\w*$/.test(step)) return `[${JSON.stringify(step)}]`;
      return index === 0 ? step : `.${step}`;
    })
    .join('');
}

/** The field names of a path, without its list positions. */
export function fieldsOf(path: Path): string[] {
  return path.filter((step) => typeof step === 'string');
}

/** What an object asks for. Its own metadata, its status and an Application's running operation select nothing. */
export function bodyOf(object: KubeObject): Record<string, unknown> {
  const { apiVersion, kind, metadata, status, ...body } = object;
  if (kind === 'Application' && apiVersion.startsWith('argoproj.io/')) delete body.operation;
  return body;
}

/** Visits every value below `value`, depth first, and goes into those for which `visit` returns true. */
export function walk(value: unknown, visit: (value: unknown, path: Path) => boolean, path: Path = []): void {
  const children = Array.isArray(value) ? value.entries() : isRecord(value) ? Object.entries(value) : [];
  for (const [step, child] of children) {
    const childPath = [...path, step];
    if (visit(child, childPath)) walk(child, visit, childPath);
  }
}

export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce<unknown>((at, step) => {
    if (Array.isArray(at)) return typeof step === 'number' ? at[step] : undefined;
    return isRecord(at) && Object.hasOwn(at, step) ? at[step] : undefined;
  }, root);
}
