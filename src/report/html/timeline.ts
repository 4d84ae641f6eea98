import { FREEZES, lengthOf, meaningOf } from '../dossier.ts';
import type { Stretch, Timeline } from '../timeline.ts';
import { duration, hasRun, standingOf } from '../wording.ts';
import { markup, prose, type Content, type Markup } from './markup.ts';

const THINNEST_BAR = 0.005;

export function timeline({ steps, freezes }: Timeline, isTimed: boolean): Markup {
  const bands = freezes.map(({ freeze, stretch }) => {
    return markup`<rect class="band" data-tone="${freeze.stopped}" ${extent(stretch)} height="100%"/>`;
  });
  const row = (
    tone: string,
    name: Content,
    word: string,
    summary: Content,
    time: Content,
    stretch?: Stretch,
  ): Markup => {
    const bar = stretch && markup`<rect ${extent(stretch)} y="50%" height="8" transform="translate(0 -4)" rx="2"/>`;
    return markup`<tr data-tone="${tone}"><th scope="row">${name}</th><td><span class="badge">${word}</span></td>
<td class="summary">${summary}</td><td class="span"><svg aria-hidden="true">${bands}${bar}</svg></td>
<td class="time">${isTimed && time}</td></tr>`;
  };
  const rows = [
    steps.map(({ step, stretch }) => {
      const [name, word] = [markup`<code>${step.name}</code>`, standingOf(step)];
      return row(word, name, word, prose(step.summary), hasRun(step) && duration(step.seconds), stretch);
    }),
    freezes.map(({ freeze, stretch }) => {
      return row(
        freeze.stopped,
        'Frozen',
        FREEZES[freeze.stopped].name,
        meaningOf(freeze),
        lengthOf([freeze]),
        stretch,
      );
    }),
  ];
  return markup`<div class="scroll"><table>${rows}</table></div>`;
}

function extent({ start, end }: Stretch): Markup {
  const width = Math.max(end - start, THINNEST_BAR);
  const percent = (share: number): string => `${(100 * share).toFixed(2)}%`;
  return markup`x="${percent(Math.min(start, 1 - width))}" width="${percent(width)}"`;
}
