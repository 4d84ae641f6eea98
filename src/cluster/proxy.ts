import { Agent, request, type IncomingHttpHeaders } from 'node:http';
import { messageOf, RetrackError } from '../common/errors.ts';
import { commandLine } from '../common/text.ts';
import { contextFlag } from './commands.ts';
import { POD_CONTEXT } from './ports.ts';
import { promptIn, startKubectl, type Serving } from './processes.ts';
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
  onPrompt(text: string): void;
}

const RESPONSE_BYTES = 400 * 1024 * 1024;
/** This replaces kubectl's default, which also rejects objects named exec* or attach* in a namespace called `pods`. */
const REJECTED_PATHS = '^/api/v1/namespaces/[^/]+/pods/[^/]+/(exec|attach)$';
let sockets = 0;

/** One `kubectl proxy` on a private socket, started on first use and again whenever it has ended. */
export class KubectlProxy {
  readonly #agent = new Agent({ keepAlive: true });
  #running?: { child: Serving; socket: Promise<string> };
  /** What a credential plugin has printed since the last answer. */
  #prompt = '';
  /** A credential plugin has spoken to the operator, and might again if the proxy were started anew. */
  hasPrompted = false;

  constructor(private readonly options: ProxyOptions) {}

  async send({ method, path, headers, body, signal }: Request): Promise<Response> {
    const running = (this.#running ??= this.#start());
    const socketPath = await running.socket;
    let timedOut = false;
    try {
      return await new Promise((resolve, reject) => {
        const timeout = this.options.timeoutMs;
        const call = request({ socketPath, agent: this.#agent, method, path, headers, signal, timeout }, (response) => {
          this.#prompt = '';
          const chunks: Buffer[] = [];
          let size = 0;
          response.on('data', (chunk: Buffer) => {
            chunks.push(chunk);
            if ((size += chunk.length) > RESPONSE_BYTES) call.destroy(new Error('one answer exceeded 400 MiB'));
          });
          response.on('error', reject).on('end', () => {
            const text = Buffer.concat(chunks).toString();
            resolve({ status: response.statusCode ?? 0, headers: response.headers, text });
          });
        });
        call.on('error', reject).on('timeout', () => {
          timedOut = true;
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
      const { context } = this.options;
      if (timedOut && this.#prompt) throw this.#awaitsLogin().because(error);
      throw new RetrackError(
        `The connection to context ${context} failed: ${messageOf(error)}.`,
        'Check the connection to the cluster, then try again.',
        'transient',
      ).because(error);
    }
  }

  /** Returns kubectl's last error message. The proxy answers with a bare 500 when it cannot reach the server. */
  lastComplaint(): string {
    const line = this.#running?.child.stderr().trim().split('\n').at(-1) ?? '';
    return line.replace(/^.*?(Error while proxying request:|\] )\s*/, '');
  }

  async stop(): Promise<void> {
    const running = this.#running;
    this.#running = undefined;
    this.#agent.destroy();
    await running?.child.stop();
  }

  /** This is not retried, because a retry would start another login with a new device code. */
  #awaitsLogin(): RetrackError {
    const { context } = this.options;
    return new RetrackError(
      `kubectl is still waiting for a login to context ${context}: ${this.#prompt}`,
      `Log in first, with \`${commandLine(['kubectl', ...contextFlag(context), 'version'])}\`, then try again.`,
    );
  }

  #start(): { child: Serving; socket: Promise<string> } {
    const { context, env, scratch, rejected, timeoutMs } = this.options;
    this.#prompt = '';
    const path = scratch.path(`${sockets++}.sock`);
    const flags = [`--unix-socket=${path}`, `--reject-methods=^(${rejected.join('|')})$`];
    if (context !== POD_CONTEXT) flags.push(`--context=${context}`);
    // Rancher and similar gateways name the cluster in the server's path, which --append-server-path preserves.
    const words = ['proxy', '--append-server-path', `--reject-paths=${REJECTED_PATHS}`, ...flags];
    const child = startKubectl(words, env, (text) => {
      const prompt = promptIn(text);
      if (!prompt) return;
      this.#prompt = `${this.#prompt} ${prompt}`.trim().slice(-1000);
      this.hasPrompted = true;
      this.options.onPrompt(prompt);
    });
    if (child.pid) scratch.noteChild(child.pid);
    let timedOut = false;
    const timer = setTimeout(() => {
      timedOut = true;
      void child.stop();
    }, timeoutMs);
    const died = child.ended.then((said) => {
      if (this.#running?.child === child) this.#running = undefined;
      // A wrapper of kubectl, such as Google Cloud's, logs in before it starts the proxy.
      if (timedOut && this.#prompt) throw this.#awaitsLogin();
      throw new RetrackError(
        `kubectl proxy for context ${context} ended: ${said.trim() || 'it gave no reason'}`,
        `Check that \`${commandLine(['kubectl', ...contextFlag(context), 'get', 'namespaces'])}\` works.`,
        'transient',
      );
    });
    return { child, socket: Promise.race([child.ready.then(() => path), died]).finally(() => clearTimeout(timer)) };
  }
}
