import { setFlagsFromString } from 'node:v8';

/** In per cent. A copy of the installation is much larger than an inventory, and so is worth more collecting. */
const GROWTH = { inventory: 80, copy: 30 };

/**
 * Has garbage collected sooner. On a machine with much memory, Node.js lets the heap grow to four times what is in use,
 * and what a command holds of a large installation is in use throughout.
 */
export function keepHeapSmall(holding: keyof typeof GROWTH): void {
  setFlagsFromString(`--heap-growing-percent=${GROWTH[holding]}`);
}
