import { runbook } from './machine.ts';

export interface Chart {
  states: { id: string; kind: 'step' | 'choice' | 'final' }[];
  edges: { from: string; to: string; label?: string }[];
}

/** The machine as a plain graph, for the docs and the HTML report. */
export function chart(): Chart {
  const nodes = Object.values(runbook.root.states);
  const edges = nodes.flatMap((node) =>
    [...node.transitions.values()].flat().flatMap(({ target = [], description }) => {
      return target.map((to) => ({ from: node.key, to: to.key, label: description }));
    }),
  );
  return {
    states: nodes.map(({ key, type }) => ({
      id: key,
      kind: type === 'final' ? 'final' : key === 'confirm' ? 'choice' : 'step',
    })),
    edges: [...new Map(edges.map((edge) => [JSON.stringify(edge), edge])).values()],
  };
}
