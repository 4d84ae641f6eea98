import { Agent, type IncomingHttpHeaders, request } from 'node:http';
import { messageOf, RetrackError } from '../errors.ts';
import { type Started, startProgram } from './processes.ts';
import type { Scratch } from './scratch.ts';

export interface Request {
  method: string;
  path: string;
  headers?: Record<string, string>;
  body?: unknown;
  signal?: AbortSignal;
}

export interface Response {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
}

export interface ProxyOptions {
  context: string;
  env: Record<string, string | undefined>;
  scratch: Scratch;
  /** HTTP methods that the proxy itself turns away, as a second guard for the reading commands. */
  rejected: string[];
  timeoutMs: number;
}

const RESPONSE_BYTES = 400 * 1024 * 1024;
let sockets = 0;

/** One `kubectl proxy` on a private socket, started on first use and again whenever it has died. */
export class KubectlProxy {
  readonly #agent = new Agent({ keepAlive: true });
  #running?: { child: Started; socket: Promise<string> };

  constructor(private readonly options: ProxyOptions) {}

  async send({ method, path, headers, body, signal }: Request): Promise<Response> {
    const running = (this.#running ??= this.#start());
    const socketPath = await running.socket;
    try {
      return await new Promise((resolve, reject) => {
        const timeout = this.options.timeoutMs;
        const call = request({ socketPath, agent: this.#agent, method, path, headers, signal, timeout }, (response) => {
          const chunks: Buffer[] = [];
          let size = 0;
          response.on('data', (chunk: Buffer) => {
            chunks.push(chunk);
            if ((size += chunk.length) > RESPONSE_BYTES) call.destroy(new Error('one answer exceeded 400 MiB'));
          });
          response.on('error', reject).on('end', () => {
            resolve({
              status: response.statusCode ?? 0,
              headers: response.headers,
              text: Buffer.concat(chunks).toString(),
            });
          });
        });
        call.on('error', reject).on('timeout', () => {
          call.destroy(new Error(`no answer in ${timeout / 1000} s`));
          // The proxy itself may be what hangs.
          void running.child.stop();
        });
        const text = body === undefined ? '' : JSON.stringify(body);
        // Node.js frames the body of a DELETE only when it is given the length.
        if (text) call.setHeader('content-length', Buffer.byteLength(text));
        call.end(text);
      });
    } catch (error) {
      throw new RetrackError(
        `The connection to context ${this.options.context} failed: ${messageOf(error)}.`,
        'Check the connection to the cluster, then try again.',
        'transient',
      );
    }
  }

  /** The last thing that kubectl complained of. It answers with a bare 500 when it cannot reach the server. */
  lastComplaint(): string {
    const line = this.#running?.child.stderr().trim().split('\n').at(-1) ?? '';
    return line.replace(/^.*?(Error while proxying request:|\] )\s*/, '');
  }

  async stop(): Promise<void> {
    this.#agent.destroy();
    await this.#running?.child.stop();
  }

  #start(): { child: Started; socket: Promise<string> } {
    const { context, env, scratch, rejected, timeoutMs } = this.options;
    const path = scratch.path(`${sockets++}.sock`);
    const flags = [`--context=${context}`, `--unix-socket=${path}`, `--reject-methods=^(${rejected.join('|')})$`];
    // Behind Rancher and the like the cluster is named by the server's path, which the proxy drops unless told.
    const child = startProgram('kubectl', ['proxy', '--append-server-path', ...flags], env);
    if (child.pid) scratch.noteChild(child.pid);
    const timer = setTimeout(() => void child.stop(), timeoutMs);
    const died = child.ended.then((said) => {
      this.#running = undefined;
      throw new RetrackError(
        `kubectl proxy for context ${context} ended: ${said.trim() || 'it gave no reason'}`,
        `Check that \`kubectl --context ${context} get namespaces\` works.`,
        'transient',
      );
    });
    return { child, socket: Promise.race([child.ready.then(() => path), died]).finally(() => clearTimeout(timer)) };
  }
}
