import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { constants, deflateRawSync } from 'node:zlib';
import { listen, LOOPBACK } from './processes.ts';

const [SYN_STREAM, SYN_REPLY, RST_STREAM, PING] = [1, 2, 3, 6];
const CONTROL = 0x80030000;
const FIN = 1;
const ZLIB_HEADER = Buffer.from([0x78, 0x9c]);
const NO_HEADERS = deflateRawSync(Buffer.alloc(4), { finishFlush: constants.Z_SYNC_FLUSH });

function frame(head, flags, payload = Buffer.alloc(0)) {
  const header = Buffer.alloc(8);
  header.writeUInt32BE(head);
  header.writeUInt32BE(flags * 2 ** 24 + payload.length, 4);
  return Buffer.concat([header, payload]);
}

/**
 * Just enough SPDY/3.1 to forward one port. Stream headers are never read: Redis and gRPC clients both speak first,
 * so a stream that carries data is a connection, and one that closes with none is its error channel.
 */
function forward(socket, port) {
  const connections = new Map();
  let prefix = ZLIB_HEADER;
  let pending = Buffer.alloc(0);

  function onData(stream, flags, payload) {
    if (payload.length > 0 && !connections.has(stream)) {
      const connection = connect(port, LOOPBACK)
        .on('data', (data) => socket.write(frame(stream, 0, data)))
        .on('close', () => socket.write(frame(stream, FIN)))
        .on('error', () => {});
      connections.set(stream, connection);
    }
    const connection = connections.get(stream);
    connection?.write(payload);
    if (flags & FIN && connection) connection.end();
    else if (flags & FIN) socket.write(frame(stream, FIN));
  }

  function onControl(type, payload) {
    if (type === PING) socket.write(frame(CONTROL + PING, 0, payload));
    if (type === RST_STREAM) connections.get(payload.readUInt32BE())?.destroy();
    if (type !== SYN_STREAM) return;
    socket.write(frame(CONTROL + SYN_REPLY, 0, Buffer.concat([payload.subarray(0, 4), prefix, NO_HEADERS])));
    prefix = Buffer.alloc(0);
  }

  socket.on('data', (data) => {
    pending = Buffer.concat([pending, data]);
    while (pending.length >= 8 && pending.length >= 8 + pending.readUIntBE(5, 3)) {
      const head = pending.readUInt32BE();
      const payload = pending.subarray(8, 8 + pending.readUIntBE(5, 3));
      if (head >= CONTROL) onControl(head - CONTROL, payload);
      else onData(head, pending[4], payload);
      pending = pending.subarray(8 + payload.length);
    }
  });
  socket.on('error', () => {}).on('close', () => connections.forEach((connection) => connection.destroy()));
}

/** Lets `argocd --core` work: registers its pods on a node whose kubelet forwards each to a local port. */
export async function startKubelet(dir, api, podPorts) {
  const read = (file) => readFileSync(join(dir, 'certificates-lab', file));
  const server = createServer({ cert: read('apiserver.crt'), key: read('apiserver.key') });
  server.on('upgrade', (request, socket) => {
    const headers = ['Connection: Upgrade', 'Upgrade: SPDY/3.1', 'X-Stream-Protocol-Version: portforward.k8s.io'];
    socket.write(['HTTP/1.1 101 Switching Protocols', ...headers, '', ''].join('\r\n'));
    forward(socket, podPorts()[request.url.split(/[/?]/)[3]]);
  });
  const status = {
    addresses: [{ type: 'InternalIP', address: LOOPBACK }],
    daemonEndpoints: { kubeletEndpoint: { Port: await listen(server) } },
  };
  await api.create({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'lab' }, status });

  for (const name of Object.keys(podPorts())) {
    const metadata = { name, namespace: 'argocd', labels: { 'app.kubernetes.io/name': name } };
    const spec = { nodeName: 'lab', containers: [{ name: 'main', image: 'none' }] };
    await api.create({ apiVersion: 'v1', kind: 'Pod', metadata, spec });
    const running = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
    await api.patch(`Pod/argocd/${name}`, { status: running }, '/status');
  }
  return server;
}
