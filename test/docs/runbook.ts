import { runbook } from '../../src/machine/machine.ts';
import { STEPS } from '../../steps/index.ts';

export const idOf = (path) =>
  path
    .join('_')
    .replaceAll('-', '_')
    .replace(/^running_/, '');

function edgesOf(node) {
  const transitions = [...[...node.transitions.values()].flat(), ...(node.always ?? [])];
  return transitions.map(({ target: [target], guard, description }) => {
    const label = description ?? guard?.expected ?? guard ?? '';
    return `${idOf(node.path)} --> ${idOf(target.path)}${label && `: ${label}`}`;
  });
}

function statesOf(parent) {
  const lines = Object.values(parent.states).flatMap((node) => {
    const title = node.description ? `${node.key} (${node.description})` : node.key;
    if (node.always) return `state ${idOf(node.path)} <<choice>>`;
    const named = `state "${title}" as ${idOf(node.path)}`;
    return node.type === 'compound' ? [`${named} {`, ...statesOf(node).map((line) => `  ${line}`), '}'] : named;
  });
  return [...lines, `[*] --> ${idOf(parent.initial.target[0].path)}`];
}

const descendants = (node) => Object.values(node.states).flatMap((child) => [child, ...descendants(child)]);

export function statechart() {
  const lines = [...statesOf(runbook.root), ...descendants(runbook.root).flatMap(edgesOf)];
  return ['```mermaid', 'stateDiagram-v2', ...lines.map((line) => `  ${line}`), '```'].join('\n');
}

export const table = (head, rows) =>
  [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

export function stepTable() {
  const rows = Object.entries(STEPS).map(([name, step]) => [
    `\`${name}\``,
    step.asks ? 'the Lease' : step.writes.join(', '),
    step.about,
  ]);
  return table(['Step', 'May write', 'Does'], rows);
}
