import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { argocdCli } from '../../src/cluster/argocd.ts';
import { scrub } from '../../src/cluster/processes.ts';

/** The port on an `argocd` that is this script, and the only program on PATH. */
function argocdThat(script, timeoutMs = 60_000) {
  const PATH = mkdtempSync(join(tmpdir(), 'argocd-'));
  if (script) writeFileSync(join(PATH, 'argocd'), `#!${process.execPath}\n${script}`, { mode: 0o755 });
  return argocdCli({ core: false, env: { PATH }, timeoutMs });
}
const saying = (text) => argocdThat(`console.error(${JSON.stringify(text)}); process.exit(20)`);

const CACHE = 'rpc error: code = Unknown desc = error getting cached app managed resources';
const RESOURCE = { kind: 'ConfigMap', namespace: 'shop', name: 'settings' };
const REVOKED =
  'rpc error: code = Unauthenticated desc = error getting resource: failed to get api resource: Unauthorized';

it.each([
  [REVOKED, false],
  ['rpc error: code = Unknown desc = error getting resource: tls: failed to verify certificate', false],
  ['rpc error: code = Unavailable desc = error getting resource: the server is shutting down', false],
  ['rpc error: code = NotFound desc = error getting resource: configmaps "settings" not found', true],
])('takes "%s" to mean that reaching the cluster is %s', async (said, reaches) => {
  expect(await saying(said).reaches('argocd/shop', RESOURCE)).toBe(reaches);
});

it.each([
  ['rpc error: code = Unauthenticated desc = invalid session: token is expired', 'terminal'],
  ['rpc error: code = Unknown desc = error getting cached app resource tree: dial tcp 127.0.0.1:6379', 'transient'],
])('does not blame the cluster for "%s"', async (said, fault) => {
  await expect(saying(said).reaches('argocd/shop', RESOURCE)).rejects.toMatchObject({ fault });
});

it('does not retry a patch that is too long for a command line', async () => {
  const patch = { text: '漢'.repeat(1_000_000) };
  await expect(argocdThat('0').patchResource('argocd/shop', RESOURCE, patch)).rejects.toMatchObject({
    fault: 'refused',
  });
});

it.each([
  [
    '{"level":"fatal","msg":"rpc error: code = Unauthenticated desc = invalid session: token is expired"}',
    'terminal',
    /not logged in/,
  ],
  ['time="2025-01-01" level=fatal msg="Argo CD server address unspecified"', 'terminal', /not logged in/],
  ['rpc error: code = Aborted desc = the object has been modified', 'conflict', /has been modified/],
  ['rpc error: code = PermissionDenied desc = permission denied', 'forbidden', /permission denied/],
  ['rpc error: code = Unavailable desc = connection reset by peer', 'transient', /connection reset/],
  ['yaml: control characters are not allowed', 'refused', /control characters/],
  ['rpc error: code = ResourceExhausted desc = grpc: received message larger than max', 'refused', /larger/],
  [
    'rpc error: code = Unknown desc = error getting cached app managed resources: cache: key is missing',
    'missing',
    /key/,
  ],
  [`${CACHE}: dial tcp 127.0.0.1:6379: connect: connection refused`, 'transient', /refused/],
  [`${CACHE}: LOADING Redis is loading the dataset in memory`, 'transient', /LOADING/],
  [`${CACHE}: ComparisonError: rpc error: code = Unavailable desc = connection error`, 'transient', /Comparison/],
  [`${CACHE}: ComparisonError: git@example.com: Permission denied (publickey): unexpected EOF`, 'refused', /publickey/],
  ['rpc error: code = Unknown desc = yaml: line 502: did not find expected key', 'refused', /line 502/],
  ['rpc error: code = InvalidArgument desc = ConfigMap "timeout-503" is invalid', 'refused', /invalid/],
  ['rpc error: code = Unknown desc = POST https://argo/x failed with status code 502', 'transient', /502/],
  [REVOKED, 'forbidden', /^`argocd app/],
])('classes "%s" as %s', async (said, fault, message) => {
  await expect(saying(said).manifests('argocd/shop', 'git')).rejects.toMatchObject({
    fault,
    message: expect.stringMatching(message),
  });
});

it.each([
  ['hangs', 'setInterval(() => {}, 1000)'],
  [
    'hangs with a grandchild on its pipes',
    `require('child_process').spawn(process.execPath, ['-e', 'setTimeout(() => {}, 5000)'], { stdio: 'inherit' })`,
  ],
  ['dies', "process.kill(process.pid, 'SIGKILL')"],
])('classes a CLI that %s as transient', async (_title, script) => {
  await expect(argocdThat(script, 1000).version()).rejects.toMatchObject({ fault: 'transient' });
});

it('says how to get a CLI that is missing', async () => {
  await expect(argocdThat().version()).rejects.toMatchObject({
    message: expect.stringContaining('not found on PATH'),
    remedy: expect.stringContaining('Install'),
  });
});

it('does not take unreadable output for an empty list', async () => {
  await expect(argocdThat('console.log("<html>")').clusters()).rejects.toThrow(/cannot be read/);
  await expect(argocdThat('console.log("<html>")').manifests('argocd/shop', 'git')).rejects.toThrow(/cannot be read/);
});

it('hands a name over as one argument, whatever is in it', async () => {
  const echo = argocdThat('console.log(JSON.stringify({ apiVersion: "v1", metadata: { name: process.argv[4] } }))');
  expect(await echo.manifests('argocd/$(id); x', 'git')).toMatchObject([{ metadata: { name: 'argocd/$(id); x' } }]);
});

it('takes credentials out of error text', () => {
  expect(scrub('GET https://bob:hunter2@example.com with Bearer hunter2 or eyJhbGc.eyJzdWI.hunter2')).not.toContain(
    'hunter2',
  );
});
