import type { KubectlProxy, Request, Response } from './proxy.ts';

/** How many clusters a whole scan reads side by side. Each takes a proxy, and memory for its pages. */
export function scannedAtOnce(concurrency: number): number {
  return Math.max(8, Math.ceil(concurrency / 2));
}

/**
 * Bounds how many kubectl proxies run at a time. When another is needed, the one that has been idle for longest ends.
 * Two sorts stay, outside the bound: the first, which leads to Argo CD's own cluster, and any that a person had to log
 * in to.
 */
export class ProxyPool {
  /** The running proxies, the least recently used first, each with its number of requests under way. */
  readonly #running = new Map<KubectlProxy, number>();
  readonly #ending = new Set<Promise<void>>();
  readonly #waiting: (() => void)[] = [];
  #first?: KubectlProxy;
  #closed = false;

  constructor(private readonly most: number) {}

  async send(proxy: KubectlProxy, request: Request): Promise<Response> {
    this.#first ??= proxy;
    while (!this.#running.has(proxy) && !this.#makeRoom()) {
      await new Promise<void>((resolve) => this.#waiting.push(resolve));
      // Nothing would end a proxy that started after `close`.
      if (this.#closed) throw new Error('The connections have been closed.');
    }
    this.#count(proxy, 1);
    try {
      return await proxy.send(request);
    } finally {
      if (this.#count(proxy, -1) === 0) for (const wake of this.#waiting.splice(0)) wake();
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#ending, ...[...this.#running.keys()].map((proxy) => proxy.stop())]);
  }

  #count(proxy: KubectlProxy, change: number): number {
    const requests = (this.#running.get(proxy) ?? 0) + change;
    this.#running.delete(proxy);
    this.#running.set(proxy, requests);
    return requests;
  }

  #makeRoom(): boolean {
    const bounded = [...this.#running].filter(([proxy]) => proxy !== this.#first && !proxy.hasPrompted);
    if (bounded.length < this.most) return true;
    const idle = bounded.find(([, requests]) => requests === 0)?.[0];
    if (!idle) return false;
    this.#running.delete(idle);
    const ending: Promise<void> = idle.stop().finally(() => this.#ending.delete(ending));
    this.#ending.add(ending);
    return true;
  }
}
