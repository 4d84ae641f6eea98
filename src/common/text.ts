import { join } from 'shlex';

export function pluralise(amount: number, noun: string): string {
  return `${amount.toLocaleString('en-US')} ${noun}${amount === 1 ? '' : 's'}`;
}

/** The first few names, and how many more there are. */
export function listSome(names: string[], most = 3): string {
  return names.slice(0, most).join(', ') + (names.length > most ? ` and ${names.length - most} more` : '');
}

/** A command line for a person to read or paste. Nothing here is ever given to a shell. */
export function commandLine(words: string[]): string {
  return join(words);
}

/** By code unit, so that the order is the same in every locale. */
export const compareText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

export function listNames(named: { name: string }[], most?: number): string {
  const names = named.map(({ name }) => name);
  return listSome(names, most);
}
