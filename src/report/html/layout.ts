import dagre from '@dagrejs/dagre';
import type { Chart } from '../../machine/chart.ts';

/** With this many states leading into one, arrows would bury the runbook. */
const FOLD_AT = 6;
const FOLD_MARKS = '*†‡§';
const BOX_HEIGHT = 26;
// The chart is set in a monospace font, so that widths are known without a browser.
const NAME_CHARACTER = 7.3;
const LABEL_CHARACTER = 6.1;
export const LABEL_LINE = 11;

export interface Point {
  x: number;
  y: number;
}

export type Box = Chart['states'][number] & Point & { width: number; height: number };

export interface Arrow {
  points: Point[];
  label?: Point & { lines: string[] };
}

/** The edges into one state, drawn as one arrow from a `mark` that each of the sources carries. */
export interface Fold {
  to: string;
  mark: string;
  sources: string[];
  labels: string[];
}

export interface Layout {
  width: number;
  height: number;
  boxes: Box[];
  arrows: Arrow[];
  folds: (Fold & Point)[];
}

export function layOut(chart: Chart): Layout {
  const links = merge(chart.edges);
  const folds = foldsOf(chart);
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ ranksep: 14, nodesep: 12, edgesep: 8, marginx: 10, marginy: 10 });
  for (const { id } of chart.states) {
    graph.setNode(id, { width: Math.max(84, id.length * NAME_CHARACTER + 34), height: BOX_HEIGHT });
  }
  const drawn = links.filter((link) => !folds.some((fold) => fold.to === link.to));
  for (const { mark, to } of folds) {
    graph.setNode(mark, { width: 110, height: 16 });
    drawn.push({ from: mark, to, text: '' });
  }
  const edges = drawn.map(({ from, to, text }, index) => {
    // Left to itself, dagre may break a loop by turning the runbook's own arrow upwards.
    const back = text !== '' && leadsTo(drawn, to, from);
    const key = { v: back ? to : from, w: back ? from : to, name: String(index) };
    const lines = text.match(/\S.{0,11}(?= |$)|\S+/g) ?? [];
    const width = Math.max(0, ...lines.map(({ length }) => length)) * LABEL_CHARACTER;
    graph.setEdge(key, { width, height: lines.length * LABEL_LINE || 6, labelpos: 'c', weight: text ? 1 : 8 });
    return { key, back, lines };
  });
  // Edges that are never drawn keep a folded state below its sources.
  for (const { mark, sources } of folds) {
    const deepest = lowest(graph, sources);
    if (deepest) graph.setEdge(deepest, mark, { weight: 1, minlen: 2 });
  }
  dagre.layout(graph);

  const boxes = chart.states.map((state) => {
    const { x, y, width, height } = graph.node(state.id);
    return { ...state, x, y, width, height };
  });
  const arrows = edges.map(({ key, back, lines }) => {
    const { points, x = 0, y = 0 } = graph.edge(key) as Partial<Point> & { points: Point[] };
    return { points: back ? points.toReversed() : points, label: lines.length > 0 ? { x, y, lines } : undefined };
  });
  const { width = 0, height = 0 } = graph.graph();
  const placed = folds.map((fold) => ({ ...fold, x: graph.node(fold.mark).x, y: graph.node(fold.mark).y }));
  return { width, height, boxes, arrows, folds: placed };
}

interface Link {
  from: string;
  to: string;
  text: string;
}

/** Whether the runbook's plain course, which has no labels, goes from one state to the other. */
function leadsTo(links: Link[], start: string, end: string): boolean {
  const reached = new Set([start]);
  for (const state of reached) {
    for (const { from, to, text } of links) if (from === state && !text) reached.add(to);
  }
  return reached.has(end);
}

/** One link for each pair of states, with all of its labels. */
function merge(edges: Chart['edges']): Link[] {
  const pairs = new Map(edges.map(({ from, to }) => [JSON.stringify([from, to]), { from, to }]));
  return [...pairs.values()].map(({ from, to }) => {
    const parallel = edges.filter((edge) => edge.from === from && edge.to === to);
    return { from, to, text: labelsOf(parallel).join(' / ') };
  });
}

function foldsOf({ states, edges }: Chart): Fold[] {
  return states
    .map(({ id }) => {
      const incoming = edges.filter((edge) => edge.to === id);
      return { to: id, sources: [...new Set(incoming.map((edge) => edge.from))], labels: labelsOf(incoming) };
    })
    .filter((fold) => fold.sources.length >= FOLD_AT)
    .map((fold, index) => ({ ...fold, mark: FOLD_MARKS[index] ?? `[${index + 1}]` }));
}

function labelsOf(edges: Chart['edges']): string[] {
  return [...new Set(edges.flatMap((edge) => edge.label || []))];
}

function lowest(graph: dagre.graphlib.Graph, ids: string[]): string | undefined {
  dagre.layout(graph);
  return ids.toSorted((a, b) => graph.node(b).y - graph.node(a).y)[0];
}
