import { existsSync, readFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';

/** From package.json, which is one folder further up from the build than from the source. */
export function packageVersion(): string {
  const file = ['../../package.json', '../../../package.json']
    .map((path) => new URL(path, import.meta.url))
    .find(existsSync);
  return file ? (JSON.parse(readFileSync(file, 'utf8')) as { version: string }).version : 'unknown';
}

/**
 * In per cent. A copy of the installation is much larger than an inventory, and so is worth more collecting. A run that
 * writes spends its time waiting for servers, and so can afford more.
 */
const GROWTH = { inventory: 60, copy: 30, writing: 30 };

/**
 * Has garbage collected sooner. On a machine with much memory, Node.js lets the heap grow to four times what is in use,
 * and what a command holds of a large installation is in use throughout.
 */
export function keepHeapSmall(during: keyof typeof GROWTH): void {
  setFlagsFromString(`--heap-growing-percent=${GROWTH[during]}`);
}
