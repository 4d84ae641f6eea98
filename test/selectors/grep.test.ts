import { chmod, mkdir, mkdtemp, rm, symlink, truncate, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { grepPaths, MAX_TEXT_BYTES } from '../../src/audit/selectors/grep.ts';
import { RetrackError } from '../../src/common/errors.ts';
import { KEY } from './builders.ts';

let folder: string;
beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), 'grep-'));
});
afterEach(() => rm(folder, { recursive: true }));

const TEXT = `# café\necho é${KEY} hunter2\n`;
const utf16 = (text: string) => Buffer.from(text, 'utf16le');

test.each([
  ['UTF-8', Buffer.from(TEXT)],
  ['UTF-8 with a BOM', Buffer.from(`\uFEFF${TEXT}`)],
  ['Latin-1', Buffer.from(TEXT, 'latin1')],
  ['UTF-16LE with a BOM', utf16(`\uFEFF${TEXT}`)],
  ['UTF-16BE with a BOM', utf16(`\uFEFF${TEXT}`).swap16()],
  ['CRLF', Buffer.from(TEXT.replaceAll('\n', '\r\n'))],
  ['CR', Buffer.from(TEXT.replaceAll('\n', '\r'))],
])('reads %s', async (_, bytes) => {
  const file = await put('script', bytes);
  expect(await grepPaths([file], KEY)).toEqual([{ file, line: 2, spelling: KEY, selectsApps: false }]);
});

test.each([
  [`argocd app list -l ${KEY}=parent`, true],
  [`argocd --grpc-web app sync --selector="tier in (a, b), ${KEY}=parent"`, true],
  [`/usr/bin/argocd app wait \\\n  --health \\\n  -l '${KEY}=parent'`, true],
  [`for app in $(argocd app list -o name -l${KEY}); do`, true],
  [`argocd app list --server $(cat host) -l ${KEY}=parent`, true],
  [`kubectl exec cli -- argocd app list -l ${KEY}=parent`, true],
  [`command: ["argocd", "app", "list", "-l", "${KEY}=parent"]`, true],
  [`sh "argocd app sync -l \\"${KEY}=parent\\""`, true],
  [`$ARGOCD_BIN app sync -l ${KEY}=parent`, true],
  [`./argocd-linux-amd64 app sync -l ${KEY}=parent`, true],
  [`args:\n  - argocd\n  - app\n  - sync\n  - "-l"\n  - ${KEY}=parent`, true],
  [`command: [argocd]\nargs: [app, sync, -l, ${KEY}=parent]`, true],
  [`"args": [\n  "argocd",\n  "app",\n  "sync",\n  "-l",\n  "${KEY}=parent"\n]`, true],
  [`curl "$HOST/api/v1/applications?fields=items&selector=${encodeURIComponent(`${KEY}=parent`)}"`, true],
  [`oc -n shop rollout restart deploy -l ${KEY}=shop`, true],
  [`kubectl wait --for condition=Available --all-namespaces deployment -l ${KEY}=shop`, true],
  [`kubectl logs -l ${KEY}=shop`, false],
  [`kubectl label svc web ${KEY}=shop`, false],
  [`  # argocd app sync -l ${KEY}=parent`, false],
  [`script:\n  - argocd app list\n  - stern -l ${KEY}=shop`, false],
  [`argocd app list -o name | xargs kubectl get pods -l ${KEY}=shop`, false],
  [`argocd app list -l tier=web # not ${KEY}`, false],
  [`argocd app list\nkubectl get pods -l ${KEY}=shop`, false],
])('%j selects apps: %s', async (text, selectsApps) => {
  expect(await grepPaths([await put('ci.sh', text)], KEY)).toMatchObject([{ selectsApps }]);
});

test('a folder is searched once, without binaries, .git and node_modules', async () => {
  const file = await put('deep/er/a.txt', KEY);
  await put('.git/config', KEY);
  await put('deep/node_modules/a.js', KEY);
  await truncate(await put('tool', `\0\0\0\0 ${KEY} `), MAX_TEXT_BYTES + 1);
  await symlink(folder, join(folder, 'deep/loop'));
  await symlink(join(folder, 'gone'), join(folder, 'dangling'));
  expect(await grepPaths([folder, file], KEY)).toMatchObject([{ file }]);
});

test('a file that is not text is named as such', async () => {
  const file = await put('script', utf16(TEXT));
  await expect(grepPaths([file], KEY)).rejects.toThrow(/script is not text in UTF-8/);

  const notices: string[] = [];
  expect(await grepPaths([folder], KEY, (notice) => notices.push(notice))).toEqual([]);
  expect(notices).toEqual([`${file} is not text, and was not searched.`]);
});

test('a missing path is an error', async () => {
  await expect(grepPaths([join(folder, 'gone')], KEY)).rejects.toThrow(/gone does not exist/);
});

test('an oversized file is an error', async () => {
  await truncate(await put('big.log', 'text\n'.repeat(2000)), MAX_TEXT_BYTES + 1);
  await expect(grepPaths([folder], KEY)).rejects.toThrow(/big.log is larger than/);
});

test.skipIf(process.getuid?.() === 0)('an unreadable file is an error', async () => {
  await chmod(await put('closed', KEY), 0);
  await expect(grepPaths([folder], KEY)).rejects.toThrow(RetrackError);
});

async function put(name: string, content: string | Buffer): Promise<string> {
  const file = join(folder, name);
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, content);
  return file;
}
