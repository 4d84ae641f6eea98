import { mkdtempSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { livePorts } from '../../src/cluster/live.ts';
import { CONFIG_MAP } from '../../src/cluster/ports.ts';
import { Session } from '../../src/installation/session.ts';
import { which } from '../lab/available.ts';
import { listen, LOOPBACK } from '../lab/processes.ts';
import { DEFAULTS, quietUi } from '../memory/harness.ts';

const target = { kind: CONFIG_MAP, namespace: 'shop', name: 'web' };
if (!which('kubectl')) process.stderr.write('Skipping "the real kubectl proxy before a mock server": needs kubectl\n');

describe.skipIf(!which('kubectl'))('the real kubectl proxy before a mock server', () => {
  let respond, ports, kube, kubeconfig;
  const seen = [];
  const server = createServer(
    (request, response) => (seen.push(`${request.method} ${request.url}`), respond(response, request)),
  );
  const answer = (status, body, headers = {}) =>
    (respond = (response) =>
      response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body)));

  beforeAll(async () => {
    kubeconfig = join(mkdtempSync(join(tmpdir(), 'mock-')), 'kubeconfig');
    const cluster = { server: `http://${LOOPBACK}:${await listen(server)}/k8s/clusters/one` };
    writeFileSync(
      kubeconfig,
      JSON.stringify({
        clusters: [{ name: 'mock', cluster }],
        contexts: ['mock', 'second', 'third'].map((name) => ({ name, context: { cluster: 'mock' } })),
      }),
    );
    ports = livePorts({ kubeconfig, core: false, timeoutMs: 1000, access: 'write' });
    kube = ports.kube('mock');
  });
  afterAll(async () => {
    await ports.close();
    server.closeAllConnections();
    server.close();
  });

  it("keeps the server's path, and encodes the object's name", async () => {
    answer(200, { metadata: { name: 'x' } });
    await kube.get({ ...target, name: 'a b?c' });
    expect(seen.at(-1)).toBe('GET /k8s/clusters/one/api/v1/namespaces/shop/configmaps/a%20b%3Fc');
  });

  it('reaches an object whose path looks like that of a command in a pod', async () => {
    answer(200, { metadata: { name: 'executor-settings' } });
    expect(await kube.get({ ...target, namespace: 'pods', name: 'executor-settings' })).toBeDefined();
  });

  it.each([
    [401, 'Unauthorized', 'terminal'],
    [403, 'configmaps "web" is forbidden: User "ops" cannot patch resource "configmaps"', 'forbidden'],
    [403, 'admission webhook "policy" denied the request', 'refused'],
    [409, 'the object has been modified', 'conflict'],
    [410, 'The provided continue parameter is too old', 'expired'],
    [422, 'is invalid', 'refused'],
    [500, 'etcdserver: leader changed', 'transient'],
    [503, 'unavailable', 'transient'],
  ])('classes %i %s as %s', async (status, message, fault) => {
    answer(status, { message });
    await expect(kube.patch(target, {})).rejects.toMatchObject({ fault, message: expect.stringContaining(message) });
  });

  it.each([
    ['small objects in ever longer pages', 'small', 100, [250, 500, 1000, 2000, 2000]],
    ['large objects in short pages', 'large', 20_000, [250, 250, 250, 250, 250]],
  ])('reads %s, and in short ones for good once one has failed', async (_title, resource, bytes, expected) => {
    const limits = [];
    let fails = false;
    respond = (response, request) => {
      const length = Number(new URL(request.url, 'http://mock').searchParams.get('limit'));
      limits.push(length);
      const items = Array.from({ length }, () => ({ metadata: { name: 'x' }, data: { text: 'x'.repeat(bytes) } }));
      response.writeHead(fails ? 504 : 200).end(JSON.stringify({ items, metadata: { continue: `${seen.length}` } }));
    };
    const read = async (pages, cursor = undefined) => {
      for (let page = 0; page < pages; page++) ({ cursor } = await kube.list({ ...CONFIG_MAP, resource }, { cursor }));
      return cursor;
    };
    const cursor = await read(4);
    fails = true;
    await expect(read(1, cursor)).rejects.toMatchObject({ fault: 'transient' });
    fails = false;
    await read(3);

    expect(limits).toEqual([...expected, 250, 250, 250]);
  });

  it('passes on how long a 429 asks to wait', async () => {
    answer(429, { message: 'slow down' }, { 'retry-after': '7' });
    await expect(kube.get(target)).rejects.toMatchObject({ fault: 'transient', retryAfterMs: 7000 });
  });

  it('takes only a 404 for an object that is not there', async () => {
    answer(404, { message: 'not found' });
    expect(await kube.get(target)).toBeUndefined();
  });

  it.each([
    ['a dropped connection', (response) => response.destroy()],
    ['a cut-off answer', (response) => response.end('{"items": [')],
    ['an answer that is no list', (response) => response.end('{"status": "starting"}')],
    ['a server that hangs', () => {}],
  ])('classes %s as transient, and works again afterwards', async (_title, misbehave) => {
    respond = misbehave;
    await expect(kube.list(CONFIG_MAP)).rejects.toMatchObject({ fault: 'transient' });
    answer(200, { items: [] });
    await expect.poll(() => kube.list(CONFIG_MAP), { timeout: 30_000 }).toEqual({ items: [], cursor: undefined });
  });

  it('takes from aggregated discovery only the group versions that it describes in full', async () => {
    const resource = {
      resource: 'things',
      responseKind: { kind: 'Thing' },
      scope: 'Cluster',
      verbs: ['list', 'watch'],
    };
    const versions = [
      { version: 'v1', resources: [resource, { ...resource, resource: 'reviews', verbs: ['create'] }] },
      { version: 'stale', freshness: 'Stale', resources: [resource] },
      { version: 'nameless', resources: [{ ...resource, responseKind: null }] },
      { version: 'empty' },
    ];
    respond = (response, { url }) => {
      const items = [url.endsWith('/api') ? { versions: versions.slice(0, 1) } : { metadata: { name: 'x' }, versions }];
      response.end(JSON.stringify({ kind: 'APIGroupDiscoveryList', items }));
    };
    const thing = { version: 'v1', kind: 'Thing', resource: 'things', namespaced: false };
    expect([...(await kube.allKinds())]).toEqual([
      ['v1', [{ ...thing, group: '' }]],
      ['x/v1', [{ ...thing, group: 'x' }]],
      ...['x/stale', 'x/nameless', 'x/empty'].map((name) => [name, undefined]),
    ]);
  });

  it.each([
    ['an old server', 200, { kind: 'APIGroupList', groups: [] }],
    ['a gateway', 406, { message: 'not acceptable' }],
  ])('leaves discovery to the older way for %s', async (_title, status, body) => {
    answer(status, body);
    expect(await kube.allKinds()).toBeUndefined();
  });

  it('does not repeat a call that has used up its budget', async () => {
    const session = new Session({ ...DEFAULTS }, { ports, ui: quietUi(), signal: new AbortController().signal });
    answer(200, { items: [] });
    await kube.list(CONFIG_MAP);
    answer(503, { kind: 'Status', message: 'unavailable' });
    const onRetry = vi.spyOn(session, 'onRetry');
    const call = session.ports.kube('mock').list(CONFIG_MAP, { retryBudgetMs: 0 });
    await expect(call).rejects.toMatchObject({ fault: 'transient' });
    expect(onRetry).not.toHaveBeenCalled();
  });

  it('starts a proxy again after it has made room for another', async () => {
    const few = livePorts({ kubeconfig, core: false, timeoutMs: 60_000, access: 'read', mostProxies: 1 });
    answer(200, { items: [] });
    const before = seen.length;
    await Promise.all(['mock', 'second', 'third'].map((context) => few.kube(context).list(CONFIG_MAP)));
    await few.kube('second').list(CONFIG_MAP);
    await few.close();
    expect(seen).toHaveLength(before + 4);
  });

  it('lets no write of a reading command reach the server', async () => {
    const reading = livePorts({ kubeconfig, core: false, timeoutMs: 60_000, access: 'read' });
    const before = seen.length;
    await expect(reading.kube('mock').patch(target, {})).rejects.toThrow(/Forbidden/);
    await reading.close();
    expect(seen).toHaveLength(before);
  });
});
