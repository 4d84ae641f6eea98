import type { Stretch, Timeline } from '../timeline.ts';
import { duration, hasRun, standingOf } from '../wording.ts';
import { markup, prose, type Markup } from './markup.ts';

export function timeline({ steps }: Timeline, isTimed: boolean): Markup {
  const rows = steps.map(({ step, stretch }) => {
    const word = standingOf(step);
    const bar = stretch && markup`<rect ${extent(stretch)} y="50%" height="8" transform="translate(0 -4)" rx="2"/>`;
    return markup`<tr data-tone="${word}"><th scope="row"><code>${step.name}</code></th><td><span class="badge">${word}</span></td>
<td class="summary">${prose(step.summary)}</td><td class="span"><svg aria-hidden="true">${bar}</svg></td>
<td class="time">${isTimed && hasRun(step) && duration(step.seconds)}</td></tr>`;
  });
  return markup`<div class="scroll"><table>${rows}</table></div>`;
}

function extent({ start, end }: Stretch): Markup {
  const percent = (share: number): string => `${(100 * share).toFixed(2)}%`;
  return markup`x="${percent(start)}" width="${percent(end - start)}"`;
}
