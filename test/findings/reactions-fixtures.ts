import { byHand, manifest } from '../../src/cli/demo/builder.ts';
import { ANSWERS, ID, operate, WATCHES, widget, widgets } from '../reactions/operator.ts';
import { run, withSpoke } from './sites.ts';

function under(watches, answer, options = undefined, timing = undefined) {
  const site = widgets(2);
  operate(site, watches, answer, timing);
  return run(site, options);
}

const accepted = ['operator-reacted'];
const breaks = () => ({ ...ANSWERS.rolls(), Widget: { status: { phase: 'Failed' } } });

export const REACTIONS = {
  'operator-reacted': () => under(WATCHES.annotations, ANSWERS.rewrites),
  'reacted-to-removal': () => under(WATCHES.labels, ANSWERS.rewrites),
  'reaction-unobserved': () => run(withSpoke([widget('spoke/main')])),
  'stayed-unhealthy': () => under(WATCHES.annotations, breaks, { accepted }),
  'written-twice': async () => {
    const site = widgets(1);
    operate(site, WATCHES.annotations, ANSWERS.rolls);
    await run(site, { accepted, until: 'stamp' });
    byHand(site.argo, manifest('example.com/v1', 'Widget', 'w0/main', {}, { annotations: { [ID]: null } }));
    return site.perform('resume');
  },
  'side-effect': () => under(WATCHES.annotations, ANSWERS.rewrites, { to: 'annotation+label' }, { lateMs: 12_000 }),
  'changed-meanwhile': () => under(WATCHES.annotations, ANSWERS.rewrites, { accepted }),
};
