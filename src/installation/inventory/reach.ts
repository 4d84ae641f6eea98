import type { LimitFunction } from 'p-limit';
import type { Kind, Kube } from '../../cluster/ports.ts';
import type { GroupKind, KubeObject } from '../../common/kube-object.ts';
import type { App } from '../../tracking/app.ts';
import type { Resource } from '../../tracking/application.ts';
import type { MarkEdit } from '../../tracking/patches.ts';
import type { Cluster } from '../control-plane.ts';
import type { Gap, ServedApis } from '../discovery.ts';
import type { LiveObject } from './items.ts';

/** One cluster's share of a scan. */
export interface Part {
  cluster: Cluster;
  apps: App[];
  /** What those apps list, or applied in their last operation. */
  named: Resource[];
}

/** `locked` says that the object's last-applied annotation cannot be written. */
export type Visit = (kind: Kind, object: KubeObject, locked?: boolean) => void;

/** Long pages in flight are what the memory goes to, so few are read at a time, on one cluster and on all together. */
export const LONG_PAGES = { perCluster: 3, inAll: 12 };

export interface Scanning {
  /** Whether the bodies of the objects are needed too. */
  whole: boolean;
  visit: Visit;
  /** The kinds to read, if not all. */
  only?: (kind: GroupKind) => boolean;
  /** The kinds whose objects have been visited already. */
  except?: (kind: GroupKind) => boolean;
  /** Waits until a long page may be read. */
  inTurn: LimitFunction;
}

/** What an object's marks should be, given its latest reading, or undefined to leave it. */
export type Decide = (object: KubeObject) => MarkEdit | undefined;

/** The way to a cluster's objects: directly, by a context of our own, or else through Argo CD. */
export interface Reach {
  /** The cluster's own API, for all that Argo CD cannot do for us, such as a dry run or a list of what no app has. */
  readonly api?: { kube: Kube; dryRun: Kube; served: ServedApis };
  /** Visits every object that can be seen, and resolves with what cannot. */
  scan(part: Part, how: Scanning): Promise<Gap[]>;
  /** These whole objects as they are now, in their order. */
  read(items: LiveObject[]): Promise<(KubeObject | undefined)[]>;
  /** Makes one conditional patch, and resolves with whether one was needed. A first try may use an older reading. */
  edit(item: LiveObject, decide: Decide, isFirstTry: boolean): Promise<boolean>;
}
