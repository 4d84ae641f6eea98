import { apiVersionOf, type Kind, type Kube } from '../cluster/ports.ts';
import { hasFault, type RetrackError } from '../common/errors.ts';
import { groupOf } from '../common/kube-object.ts';
import type { Resource } from '../tracking/application.ts';
import type { Session } from './session.ts';

/** Something on a cluster that could not be read. With no `kind` it is the whole API group. */
export interface Gap {
  cluster: string;
  group: string;
  groupVersion?: string;
  kind?: string;
  /** Instead of a kind: an app whose objects Argo CD would not show. */
  app?: string;
  reason: string;
  /** The apps' own objects of that kind were read all the same, namespace by namespace. */
  partial?: boolean;
}

export interface Discovered {
  /** Every listable kind that can carry a mark or a selector, each in one version. */
  kinds: Kind[];
  gaps: Gap[];
}

/** How long one broken API may hold up a scan before it counts as a gap. */
export const BROKEN_API_BUDGET_MS = 4000;

/** Argo CD never tracks these, and they hold no selector. */
const UNMARKED = new Set(['/Event', 'events.k8s.io/Event', 'coordination.k8s.io/Lease', '/ComponentStatus']);

/** What one invocation has learnt about the APIs of one server. */
export class ServedApis {
  static readonly #all = new WeakMap<Kube, ServedApis>();
  /** By group version, in the server's order of preference: its kinds, or why the server would not tell them. */
  #answers?: Map<string, Kind[] | RetrackError>;

  private constructor(
    readonly session: Session,
    readonly kube: Kube,
  ) {}

  static of(session: Session, kube: Kube): ServedApis {
    const apis = ServedApis.#all.get(kube) ?? new ServedApis(session, kube);
    ServedApis.#all.set(kube, apis);
    return apis;
  }

  /** Has the next scan discover anew. */
  forget(): void {
    this.#answers = undefined;
  }

  /**
   * Runs discovery unless that has been done. After that it asks only about the group versions in which apps name a
   * kind that it has not seen, and with `broken` about those that gave no answer.
   */
  async discover(cluster: string, named: Resource[] = [], broken: 'ask' | 'leave' = 'leave'): Promise<Discovered> {
    if (this.#answers) await this.#ask(this.#answers, doubtful(this.#answers, named, broken === 'ask'));
    else this.#answers = await this.#askAll();

    const kinds = new Map<string, Kind>();
    const gaps: Gap[] = [];
    for (const [name, answer] of this.#answers ?? []) {
      if (answer instanceof Error) {
        gaps.push({ cluster, group: groupOf(name), groupVersion: name, reason: `${name}: ${answer.message}` });
      }
      for (const kind of answer instanceof Error ? [] : answer) {
        const key = `${kind.group}/${kind.kind}`;
        const first = kinds.get(key);
        if (first) kinds.set(key, { ...first, versions: [...(first.versions ?? [first.version]), kind.version] });
        else if (!UNMARKED.has(key)) kinds.set(key, kind);
      }
    }
    return { kinds: [...kinds.values()], gaps };
  }

  async #askAll(): Promise<Map<string, Kind[] | RetrackError>> {
    const { kube } = this;
    const told = (await kube.allKinds?.()) ?? (await kube.groupVersions()).map((name) => [name, undefined] as const);
    const wanted = [...told].filter(([name]) => !/(^|\.)metrics\.k8s\.io$/.test(groupOf(name)));
    const answers = new Map<string, Kind[] | RetrackError>(wanted.map(([name, kinds]) => [name, kinds ?? []]));
    const untold = wanted.flatMap(([name, kinds]) => (kinds ? [] : name));
    await this.#ask(answers, untold);
    return answers;
  }

  async #ask(answers: Map<string, Kind[] | RetrackError>, names: string[]): Promise<void> {
    const offered = new Set(answers.keys());
    // Each takes its place now, so that the order does not depend on the answers.
    for (const name of names) answers.set(name, answers.get(name) ?? []);
    await this.session.map(names, async (name) => {
      const failure = await unlessBroken(this.kube, async () => {
        answers.set(name, await this.kube.kinds(name, { retryBudgetMs: BROKEN_API_BUDGET_MS }));
      });
      // An app may name a group version that the server has never offered.
      if (failure?.fault === 'missing' && !offered.has(name)) answers.delete(name);
      else if (failure) answers.set(name, failure);
    });
  }
}

/** The group versions to ask about again: those in which apps name an unknown kind, and perhaps the broken ones. */
function doubtful(answers: Map<string, Kind[] | RetrackError>, named: Resource[], withBroken: boolean): string[] {
  const names = new Set([...answers.keys()].filter((name) => withBroken && answers.get(name) instanceof Error));
  for (const { group = '', version, kind } of named) {
    if (!version) continue;
    const name = apiVersionOf({ group, version });
    const answer = answers.get(name) ?? [];
    if (!(answer instanceof Error) && !answer.some((served) => served.kind === kind)) names.add(name);
  }
  return [...names];
}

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
