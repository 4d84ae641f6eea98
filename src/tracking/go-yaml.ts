import { FAILSAFE_SCHEMA, load, Type } from 'js-yaml';
import { z } from 'zod';
import { RetrackError } from '../common/errors.ts';
import { isRecord } from '../common/values.ts';

/** Go turns a number or a boolean into text where it expects text, so no scalar but null gets a type. */
const SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    new Type('tag:yaml.org,2002:null', {
      kind: 'scalar',
      resolve: (text: string | null) => text === null || /^(~|null|Null|NULL)$/.test(text),
      construct: () => null,
    }),
    new Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text) => text === '<<' }),
  ],
});

/** YAML as Argo CD reads a key of argocd-cm: the first document alone, with merge keys, and the last of two equal keys. */
export function loadAsGo(text: string): unknown {
  const lines = text.split('\n');
  const start = lines.findIndex((line) => !/^(\s*(#|$)|%)/.test(line));
  const end = lines.findIndex((line, index) => index > start && /^(---|\.\.\.)(\s|$)/.test(line));
  return load(end < 0 ? text : `${lines.slice(0, end).join('\n')}\n`, { schema: SCHEMA, json: true });
}

/** The value of one key of argocd-cm, or undefined if it is absent or empty. */
export function parseAsGo<T>(key: string, text: string | undefined, schema: z.ZodType<T>): T | undefined {
  try {
    const value = loadAsGo(text ?? '');
    return value === undefined || value === null ? undefined : schema.parse(value);
  } catch {
    throw new RetrackError(
      `The key ${key} in argocd-cm is not the YAML that Argo CD expects.`,
      'Correct it with `kubectl edit configmap argocd-cm`, then try again.',
    );
  }
}

/** Go reads the fields of a struct whatever their case. */
export const goStruct = z
  .record(z.string(), z.unknown())
  .nullable()
  .transform((fields) =>
    Object.fromEntries(Object.entries(fields ?? {}).map(([key, value]) => [key.toLowerCase(), value])),
  );

/** Go reads a field's name in any case. */
export function inAnyCase(map: unknown, field: string): unknown {
  return Object.entries(isRecord(map) ? map : {}).findLast(([name]) => name.toLowerCase() === field.toLowerCase())?.[1];
}
