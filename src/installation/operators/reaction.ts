import type { KubeObject, ObjectRef } from '../../common/kube-object.ts';
import type { Mark } from '../../tracking/direction.ts';

export type Harm = 'data' | 'restart';

/** What an operator does when a mark of one of its objects changes. */
export interface Reaction {
  operator: string;
  harm: Harm;
  /** It completes "The operator will". */
  effect: string;
  /** What makes it harmless, where something does. */
  fix?: string;
  /** The workloads whose pods would restart, as far as they are known. */
  workloads?: readonly ObjectRef[];
  /** What shows it, where no row of the table says so. */
  evidence?: string;
}

/** What the table expects when an object's id is added or removed, and when its tracking label changes. */
export type Foreseen = Partial<Record<Mark, Reaction>>;

export interface MarkChange {
  /** The annotation or the label that changes. */
  key: string;
  /** The mark is added, as the id is by a migration and the label by a rollback. */
  added: boolean;
}

export interface Rule extends Pick<Reaction, 'harm' | 'effect' | 'fix'> {
  when: (object: KubeObject, circumstances: MarkChange) => boolean;
  /** It does not apply where what the object owns is already as it would be afterwards, with the label or without. */
  byCopyingLabel?: true;
  /** It does not apply if this setting of the operator keeps it from copying the annotations that we write. */
  unlessFilteredBy?: Filter;
  /** For a Gateway: it applies only if the `controllerName` of its class, or else the name of a class that was not seen, fits. */
  onlyForClass?: RegExp;
}

/** A list of patterns in the Deployment of an operator, which is found by its `app.kubernetes.io/name`. */
export interface Filter {
  deployment: string;
  flag: string;
  variable: string;
}

/** An operator that writes the annotations of its object, with the id among them, onto another in the same namespace. */
export interface Copying {
  group: string;
  kind: string;
  /** The name of that other object, if there is one. */
  onto: (object: KubeObject) => string | undefined;
  /** It writes no id but erases the one that is there, and only on another object of which this is true. */
  erasesIf?: (other: KubeObject) => boolean;
  fix: string;
}

export interface KnownOperator {
  operator: string;
  /** The release and the files in which the row was checked. */
  version: string;
  sources: string[];
  /** As `Kind.group`. */
  kinds: string[];
  /** Other operators serve these kinds too, so the row does not outweigh what the pod templates show. */
  sharesKinds?: true;
  /** What it does with the objects to which no rule applies. It completes a sentence that starts with its name. */
  otherwise: string;
  stamp?: Rule;
  label?: Rule;
  copies?: Copying;
  /** The kinds, as `Kind.group`, of which it makes new objects, to no effect or whatever we write. */
  harmlessKinds?: string[];
  /** The strings that the rules read, as field names without list positions. A snapshot keeps them. */
  reads?: string[][];
}
