import { WRITES } from '../../src/cluster/writes.ts';
import { runbook } from '../../src/machine/machine.ts';
import { STEPS } from '../../steps/index.ts';

export const idOf = (path) =>
  path
    .join('_')
    .replaceAll('-', '_')
    .replace(/^running_/, '');

function edgesOf(node) {
  const transitions = [...[...node.transitions.values()].flat(), ...(node.always ?? [])];
  const hasChoice = transitions.some(({ guard }) => guard);
  return transitions.map(({ target: [target], guard, description }) => {
    const label = description ?? guard?.expected ?? guard ?? (hasChoice ? 'otherwise' : '');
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
const code = (text) => `\`${text}\``;
const listed = (entries) => Object.entries(entries).map(([name, text]) => [code(name), text]);

export function stepTables() {
  const steps = Object.entries(STEPS).map(([name, step]) => [
    code(name),
    step.asks ? 'the Lease' : step.writes.join(', '),
    step.about,
    listed(step.outcomes)
      .map((pair) => pair.join(': '))
      .join(' '),
  ]);
  return [table(['Step', 'May write', 'Does', 'Other outcomes'], steps), table(['Write', 'To'], listed(WRITES))].join(
    '\n\n',
  );
}
