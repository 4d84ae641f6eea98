import { setFlagsFromString } from 'node:v8';

/**
 * Has garbage collected sooner. On a machine with much memory, Node.js lets the heap grow to four times what is in use,
 * and a copy of a large installation is in use throughout.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=30');
}
