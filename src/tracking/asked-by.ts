import { isDeepStrictEqual } from 'node:util';
import { revisionsOf, type OperationState } from './application.ts';

/**
 * How a sync was asked for, as far as its record shows. Nothing records who wrote `operation`, so this goes by its shape.
 *
 * - `auto`: by the app's own auto-sync.
 * - `api`: as Argo CD's CLI and UI ask. They name a strategy, and the API server resolves the revision and names the
 *   source (server/application, Sync).
 * - `older-api`: the same without the source, which the API server names only from 3.2 on.
 * - `patch`: in any other way, so perhaps by a patch of the Application, as kubectl and a RollingSync make it.
 */
export type AskedBy = 'auto' | 'api' | 'older-api' | 'patch';

export function askedBy({ operation: { initiatedBy = {}, sync = {} }, syncResult }: OperationState): AskedBy {
  if (initiatedBy.automated) return initiatedBy.username ? 'patch' : 'auto';
  const pins = revisionsOf(sync);
  const isResolved = pins.length > 0 && isDeepStrictEqual(pins, revisionsOf(syncResult));
  if (!isResolved || !sync.syncStrategy) return 'patch';
  return (sync.source ?? sync.sources) ? 'api' : 'older-api';
}
