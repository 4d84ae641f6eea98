import type { Kind, Kube } from '../cluster/ports.ts';
import { hasFault, type RetrackError } from '../common/errors.ts';
import { groupOf } from '../kube/object.ts';
import type { Session } from '../session/session.ts';

/** Something on a cluster that could not be read. With no `kind` it is the whole API group. */
export interface Gap {
  cluster: string;
  group: string;
  kind?: string;
  /** Instead of a kind: an app whose objects Argo CD would not show. */
  app?: string;
  reason: string;
  /** The apps' own objects of that kind were read all the same, namespace by namespace. */
  partial?: boolean;
}

export interface Discovered {
  kinds: Kind[];
  gaps: Gap[];
}

/** How long one broken API may hold up a scan before it counts as a gap. */
export const BROKEN_API_BUDGET_MS = 4000;

/** What each server has said so far: by group version, the kinds that it serves or why it would not tell. */
const answers = new WeakMap<Kube, Map<string, Kind[] | RetrackError>>();

/** Every listable kind that can carry a mark or a selector, each in one version. */
export async function discover(session: Session, kube: Kube, cluster: string): Promise<Discovered> {
  const groupVersions = (await kube.groupVersions()).filter((name) => !/(^|\.)metrics\.k8s\.io$/.test(groupOf(name)));
  answers.set(kube, new Map(groupVersions.map((name) => [name, []])));
  return lookUp(session, kube, cluster, groupVersions);
}

/** What is known of a server, after asking it again about these group versions. One that is broken is not asked. */
export async function lookUp(session: Session, kube: Kube, cluster: string, names: string[]): Promise<Discovered> {
  const known = answers.get(kube) ?? new Map<string, Kind[] | RetrackError>();
  answers.set(kube, known);
  const fresh = new Map<string, Kind[] | RetrackError>();
  await session.forEach(names, async (name) => {
    if (known.get(name) instanceof Error) return;
    const failure = await unlessBroken(kube, async () => {
      fresh.set(name, await kube.kinds(name, { retryBudgetMs: BROKEN_API_BUDGET_MS }));
    });
    // An app may name a group version that the server has never offered.
    if (failure && (failure.fault !== 'missing' || known.has(name))) fresh.set(name, failure);
  });
  // The order is the server's preference, and must not be that of the answers.
  for (const name of names) {
    const answer = fresh.get(name);
    if (answer) known.set(name, answer);
  }

  const kinds = new Map<string, Kind>();
  const gaps: Gap[] = [];
  for (const [name, answer] of known) {
    if (answer instanceof Error) gaps.push({ cluster, group: groupOf(name), reason: `${name}: ${answer.message}` });
    for (const kind of answer instanceof Error ? [] : answer) {
      const key = `${kind.group}/${kind.kind}`;
      const first = kinds.get(key);
      if (first) kinds.set(key, { ...first, versions: [...(first.versions ?? [first.version]), kind.version] });
      else if (!UNMARKED.has(key)) kinds.set(key, kind);
    }
  }
  return { kinds: [...kinds.values()], gaps };
}

/** Argo CD never tracks these, and they hold no selector. */
const UNMARKED = new Set(['/Event', 'events.k8s.io/Event', 'coordination.k8s.io/Lease', '/ComponentStatus']);

/**
 * Reads one API, and returns the error if that API alone is down or forbidden. If the whole server is away, this waits
 * for it as any call does, and then tries again.
 */
export async function unlessBroken(kube: Kube, read: () => Promise<void>): Promise<RetrackError | undefined> {
  for (let attempt = 1; ; attempt++) {
    try {
      await read();
      return undefined;
    } catch (error) {
      if (!hasFault(error, 'transient', 'forbidden', 'missing', 'refused', 'expired')) throw error;
      if (error.fault !== 'transient' || attempt === 2) return error;
      await kube.time();
    }
  }
}
