// Loaded into the built CLI, it puts the installation in the file WORLD in the place of kubectl and argocd.
// A write to the object named STUCK_AT says so, and never gets an answer.
import { readFileSync, writeFileSync } from 'node:fs';
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';
import { memoryPorts } from '../../dist/src/rehearsal/memory.js';
import { World } from '../../dist/src/rehearsal/world.js';

if (isMainThread) register(import.meta.url);

export const resolve = (specifier, context, next) =>
  next(specifier.endsWith('/cluster/live.js') ? import.meta.url : specifier, context);

export function livePorts() {
  const { WORLD, STUCK_AT } = process.env;
  const world = new World(JSON.parse(readFileSync(WORLD, 'utf8')));
  const ports = memoryPorts(world);
  const patch = (context) => (target, body, options) => {
    if (target.name !== STUCK_AT || options?.dryRun) return ports.kube(context).patch(target, body, options);
    process.stderr.write('The write is stuck.\n');
    return new Promise(() => setInterval(() => {}, 1000));
  };
  return {
    ...ports,
    kube: (context) => ({ ...ports.kube(context), patch: patch(context) }),
    close: async () => writeFileSync(WORLD, JSON.stringify(world.toState())),
  };
}
