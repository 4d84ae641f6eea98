import { finding } from '../src/findings/catalogue.ts';
import { labelChanges, selectorFindings, valueFindings } from '../src/findings/selectors.ts';
import { isPastThaw } from '../src/machine/checkpoint.ts';
import type { Finding } from '../src/report/result.ts';
import { learnDeclared } from '../src/runbook/manifests.ts';
import { unmarked } from '../src/runbook/marking.ts';
import type { Run } from '../src/runbook/run.ts';
import type { Step } from '../src/runbook/step.ts';
import { count } from '../src/runbook/ui.ts';
import { grepPaths } from '../src/selectors/grep.ts';
import { annotationCopiers, type LabelChange, labelCopies } from '../src/selectors/simulate.ts';
import { LEGACY_KEY, SHARED_KEY } from '../src/tracking/id.ts';
import { keyOf, nameOf } from '../src/tracking/object.ts';
import { needsFlip } from '../src/tracking/settings.ts';

export const selectorAudit: Step = {
  about: 'Find what would select differently once the label is gone.',
  async perform(run) {
    const { settings } = run.site;
    const { goal } = run.checkpoint;
    let changes = labelChanges(run, true);
    let selectors = selectorFindings(run, changes);
    if (!needsFlip(settings, goal)) {
      // Already flipped, Argo CD shows what Git declares, so nothing need be assumed.
      const affected = new Set(selectors.flatMap(({ related = [] }) => related.map(keyOf)));
      await learnDeclared(
        run,
        changes.filter(({ ref }) => affected.has(keyOf(ref))).map(({ item }) => item),
      );
      changes = labelChanges(run, true);
      selectors = selectorFindings(run, changes);
    }
    run.report('selectors', [...selectors, ...valueFindings(run, changes)]);
    const differing = selectors.filter(({ code }) => code !== 'selector-safe').length;
    const summary = `${count(selectors.length, 'selector')} on the label, ${differing} affected`;
    if (isPastThaw(run.checkpoint)) return { summary, verdict: 'past-thaw' };

    const labelGoes = goal.method === 'annotation' && changes.length > 0;
    const legacy = labelGoes && settings.labelKey === LEGACY_KEY;
    const inFiles = await fileMentions(run);
    run.report('mentions', [
      ...(legacy ? [finding('legacy-label-key', `The label key is ${LEGACY_KEY}.`)] : []),
      ...(labelGoes ? clusterMentions(run) : []),
      ...(goal.method === 'annotation' ? inFiles : []),
      ...copiers(run),
      // Under the shared key, operators write the owner's name for reasons of their own.
      ...(labelGoes && settings.labelKey !== SHARED_KEY ? copiedLabels(run, changes) : []),
    ]);
    return { summary };
  },
};

function clusterMentions(run: Run): Finding[] {
  return run.survey.mentions.map(({ object, path, line, spelling }) =>
    finding('key-mentioned', `${nameOf(object)} has ${spelling} in ${path}${line ? `, line ${line}` : ''}.`, {
      app: run.inventory.classifier.claims(object)[0]?.app.name,
      object,
      line,
    }),
  );
}

async function fileMentions(run: Run): Promise<Finding[]> {
  const hits = await grepPaths(run.checkpoint.choices.grep, run.site.settings.labelKey);
  return hits.map(({ file, line, spelling, selectsApps }) =>
    selectsApps
      ? finding('script-selects-apps', `${file}:${line} selects apps by ${spelling}.`, { file, line })
      : finding('key-mentioned', `${file}:${line} has ${spelling}.`, { file, line }),
  );
}

function copiers(run: Run): Finding[] {
  const stamped = unmarked(run).map(({ ref }) => ref);
  return annotationCopiers(run.survey, stamped).map(({ owner, workload }) =>
    finding(
      'annotations-copied',
      `The annotations of ${nameOf(owner)} are copied into the pods of ${nameOf(workload)}.`,
      {
        app: run.inventory.classifier.claims(owner)[0]?.app.name,
        object: owner,
        related: [workload],
      },
    ),
  );
}

function copiedLabels(run: Run, changes: LabelChange[]): Finding[] {
  return labelCopies(run.survey, changes).map(({ owner, copy }) =>
    finding('label-copied', `${nameOf(copy)} repeats the label of its owner ${nameOf(owner)}.`, {
      app: run.inventory.classifier.claims(owner)[0]?.app.name,
      object: owner,
      related: [copy],
    }),
  );
}
