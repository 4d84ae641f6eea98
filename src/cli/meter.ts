import type { Progress } from '../installation/ui.ts';
import { duration, number } from '../report/wording.ts';

/** Tracks the progress of a step, and describes it as a count, a rate and the time left. */
export class Meter implements Progress {
  label = '';
  #total?: number;
  #done = 0;
  readonly #created: number;
  #begun = 0;

  constructor(private readonly now = (): number => performance.now()) {
    this.#created = now();
  }

  begin(label: string, total?: number): void {
    [this.label, this.#total, this.#done, this.#begun] = [label, total, 0, this.now()];
  }

  advance(by = 1): void {
    this.#done += by;
  }

  elapsed(): string {
    return duration((this.now() - this.#created) / 1000);
  }

  text(): string {
    const seconds = (this.now() - this.#begun) / 1000;
    const total = this.#total === undefined ? '' : `/${number(this.#total)}`;
    const counted = total || this.#done > 0 ? `${number(this.#done)}${total} ` : '';
    if (this.#done === 0 || seconds < 0.5) return `${counted}${this.label}`;
    const rate = this.#done / seconds;
    const left = this.#total === undefined ? '' : `, ${duration((this.#total - this.#done) / rate)} left`;
    return `${counted}${this.label}, ${rate < 10 ? rate.toFixed(1) : number(Math.round(rate))}/s${left}`;
  }
}
