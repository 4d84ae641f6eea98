import { z } from 'zod';
import { hasFault, RetrackError } from '../common/errors.ts';
import { isKind } from '../common/kube-object.ts';
import { dig, isRecord } from '../common/values.ts';
import { LAST_APPLIED, REFRESH, TOOL } from '../tracking/id.ts';
import { INSTALLATION_ID_KEY, METHOD_KEY } from '../tracking/settings.ts';
import { APPLICATION, LEASE, type Target } from './ports.ts';

/** The sorts of write there are. Each step declares those that it may make, and the guard refuses any other. */
export const WRITES = {
  marks: "an object's tracking label, tracking id, and the copy of them in its last-applied annotation",
  windows: 'the deny windows that an earlier release left in an AppProject',
  settings:
    'the tracking method, the ignore rule and the installation id in argocd-cm, and in the ArgoCD resource of an operator',
  probe: 'a short-lived copy of an Application, which Argo CD compares and cannot sync',
  operation: "an Application's operation, and the record of it in its status",
  refresh:
    "the request that Argo CD compare an app again, and managedFields where that refills its cache or gives a project's windows back",
};

export type Write = keyof typeof WRITES;

export const writeSortSchema = z.enum([
  'marks',
  'windows',
  'settings',
  'operation',
  'refresh',
  'probe',
  'lease-taken',
  'lease-released',
]);

export type WriteSort = z.infer<typeof writeSortSchema>;

/** What the journal says of a write: before it is made, and again if it then fails. */
export const writeLineSchema = z.object({
  /** The write as a person would type it. The fields below say the same to a program. */
  command: z.string().optional(),
  sort: writeSortSchema.optional(),
  /** Who takes the Lease. */
  holder: z.string().optional(),
  /** The app that is written, or whose object is. */
  of: z.string().optional(),
  /** The project whose sync windows are written. */
  project: z.string().optional(),
  replaced: z.record(z.string(), z.unknown()).optional(),
  failed: z.object({ command: z.string(), mayBeMade: z.boolean() }).optional(),
});
export type Line = z.infer<typeof writeLineSchema>;

/** The right to write, which the Lease gives. */
export interface WritePermit {
  readonly isLost: boolean;
  isOurs(): boolean;
  require(): Promise<void>;
  verify(): Promise<void>;
  release(): Promise<void>;
}

export const isOurLease = ({ kind, name }: Target): boolean => isKind(kind, LEASE.group, LEASE.kind) && name === TOOL;

export const isApplication = ({ kind }: Target): boolean => isKind(kind, APPLICATION.group, APPLICATION.kind);

/** What a patch is for. An AppProject, an Application or argocd-cm can also be an app's object, and get marks. */
export function purposeOf(target: Target, patch: object): Line & { sort: WriteSort } {
  const { kind, name } = target;
  if (isOurLease(target)) return { sort: 'lease-taken', holder: String(dig(patch, 'spec', 'holderIdentity')) };
  if (isKind(kind, 'argoproj.io', 'AppProject') && 'spec' in patch) return { sort: 'windows', project: name };
  if ((kind.kind === 'ArgoCD' && 'spec' in patch) || (name === 'argocd-cm' && 'data' in patch)) {
    return { sort: 'settings' };
  }
  // A probe is the only Application whose finalizers we write, and it has them in every write.
  if (isApplication(target) && dig(patch, 'metadata', 'finalizers') !== undefined) return { sort: 'probe' };
  if (isApplication(target) && ('operation' in patch || 'status' in patch)) return { sort: 'operation' };
  const refreshes = dig(patch, 'metadata', 'annotations', REFRESH) ?? dig(patch, 'metadata', 'managedFields');
  return { sort: refreshes === undefined ? 'marks' : 'refresh' };
}

const NOT_KEPT = '(not kept)';
/** The maps in which a patch changes single fields. Any other field is replaced whole. */
const MAPS = ['metadata', 'metadata/labels', 'metadata/annotations', 'data', 'spec', 'spec/extraConfig', 'status'];
/** Beside the labels and annotations that we write, the only fields whose values are known to hold no secret. */
const KEPT = ['syncWindows', 'resourceTrackingMethod', METHOD_KEY, INSTALLATION_ID_KEY];

/** What a patch replaces in the reading that it was made from. It has the patch's shape, and null for an absent field. */
export const replacedIn = (before: object | undefined, patch: object): Line['replaced'] =>
  before && replacedBy(patch, before, []);

function replacedBy(patch: object, before: object, parent: string[]): Record<string, unknown> {
  const isMark = parent.length === 2 && parent[0] === 'metadata';
  const fields = Object.entries(patch).flatMap(([field, value]: [string, unknown]): [string, unknown][] => {
    if (value === undefined || field === 'resourceVersion') return [];
    const path = [...parent, field];
    if (isRecord(value) && MAPS.includes(path.join('/'))) {
      const inner = replacedBy(value, before, path);
      return Object.keys(inner).length > 0 ? [[field, inner]] : [];
    }
    const old = dig(before, ...path) ?? null;
    return [[field, old === null || (isMark ? field !== LAST_APPLIED : KEPT.includes(field)) ? old : NOT_KEPT]];
  });
  return Object.fromEntries(fields);
}

/** One write on its way. Its line in the journal comes first, so a second line has to say if it then failed. */
export class PendingWrite {
  #noted = false;
  /** An attempt got no clear refusal. It may have been made, and may be why the next attempt is refused. */
  #unanswered = false;

  constructor(
    private readonly journal: (line: Line) => void,
    private readonly line: Line & { command: string },
  ) {}

  /** Journals the write, once for all its attempts. */
  note(): void {
    if (!this.#noted) this.journal(this.line);
    this.#noted = true;
  }

  async attempt<T>(send: () => Promise<T>): Promise<T> {
    try {
      return await send();
    } catch (error) {
      const throttled = error instanceof RetrackError && error.retryAfterMs !== undefined;
      this.#unanswered ||= !throttled && !hasFault(error, 'conflict', 'forbidden', 'refused', 'missing');
      throw error;
    }
  }

  /** Journals that no attempt succeeded, and throws the error on. Its message is left out, as it can quote an object. */
  fail(error: unknown): never {
    try {
      if (this.#noted) this.journal({ failed: { command: this.line.command, mayBeMade: this.#unanswered } });
    } catch {
      // The operator needs the error of the write more than that of the journal, which its next line will raise.
    }
    throw error;
  }
}
