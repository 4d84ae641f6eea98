import { isCrd, keyOf, type ObjectRef } from '../kube/object.ts';

/** A busy controller can answer a refresh before it has seen our edit, and it is slowest with the edit of a CRD. */
const SEEN_WITHIN_MS = { object: 500, crd: 7000 };

/** Until when the controller may still compare objects as they were before we edited their marks. */
export class UnseenEdits {
  readonly #byObject = new Map<string, number>();
  /** The edit of a CRD also keeps the controller from seeing our other edits on that cluster. */
  readonly #byCluster = new Map<string, number>();

  note(ref: ObjectRef, now: number): void {
    const seenBy = now + SEEN_WITHIN_MS[isCrd(ref) ? 'crd' : 'object'];
    this.#byObject.set(keyOf(ref), seenBy);
    if (isCrd(ref)) this.#byCluster.set(ref.cluster, seenBy);
  }

  /** Whether a comparison that was asked for at this time may have missed our edit of the object with this `keyOf`. */
  mayBeMissed(cluster: string, key: string, askedAt: number): boolean {
    const seenBy = this.#byObject.get(key);
    return seenBy !== undefined && askedAt < Math.max(seenBy, this.#byCluster.get(cluster) ?? 0);
  }
}
