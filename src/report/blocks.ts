import type { Finding } from '../findings/finding.ts';
import type { Dossier } from './dossier.ts';
import type { counts } from './wording.ts';

/** Plain text, which may come from a cluster, or code, or one of our messages, in which backticks mark code. */
export type Cell = string | { code: string } | { prose: string } | { badge: string; tone: string } | Cell[];

/** What a section is made of. Each printer has a way to show each. */
export type Block =
  | { is: 'paragraph'; lead?: string; prose: string }
  | { is: 'facts'; head: [string, string]; facts: [string, Cell][] }
  | { is: 'counts'; counts: ReturnType<typeof counts> }
  | { is: 'commands'; commands: string[] }
  | { is: 'verbatim'; text: string }
  | { is: 'findings'; findings: Finding[]; unfolded?: boolean }
  | { is: 'timelines'; timelines: Dossier['timelines']; isTimed: boolean }
  | Table
  | Listing;

export interface Table {
  is: 'table';
  columns: string[];
  rows: Cell[][];
  /** Where a ticket cannot have all rows, it has those of the greatest weight. */
  weights?: number[];
  /** In a ticket it takes whatever room is left. */
  fills?: true;
}

/** A table of any length, to be filtered and paged. The first column is its facet. */
export interface Listing {
  is: 'listing';
  columns: [string, ...string[]];
  rows: string[][];
}

export interface Section {
  id: string;
  title: string;
  /** Shown beside the title. */
  remark?: string;
  /** The reader must not miss it. */
  isUrgent?: true;
  blocks: Block[];
  /** What a ticket has in its place. With no blocks, it has nothing. */
  brief?: Pick<Section, 'title' | 'blocks'>;
}

export const table = (columns: string[], rows: Cell[][], more?: Pick<Table, 'weights' | 'fills'>): Block[] =>
  rows.length > 0 ? [{ is: 'table', columns, rows, ...more }] : [];
