import type { Finding } from '../report/result.ts';
import type { Run } from '../runbook/run.ts';
import type { LiveItem } from '../runbook/items.ts';
import { type LabelChange, type SelectorVerdict, simulate } from '../selectors/simulate.ts';
import { SHARED_KEY, truncateLabel } from '../tracking/id.ts';
import { keyOf, nameOf } from '../tracking/object.ts';
import { CATALOGUE, type Code, finding } from './catalogue.ts';

export type ItemChange = LabelChange & { item: LiveItem };

/**
 * The labels that the run will remove or change. Where Argo CD has not shown what Git declares, `assume` takes it to
 * declare nothing, or the value that the chart evidently uses; without it the label is known to stay.
 */
export function labelChanges(run: Run, assume: boolean): ItemChange[] {
  const { labelKey } = run.site.settings;
  const after = (item: LiveItem, instance: string): string | undefined => {
    const now = item.labels[labelKey];
    if (run.isRollback) return instance;
    const declared = run.declared.get(keyOf(item.ref));
    if (declared !== undefined) return declared ?? undefined;
    if (!assume || !item.inGit) return now;
    if (run.checkpoint.goal.method === 'annotation+label') return truncateLabel(instance);
    // Argo CD writes no other value than the app's name, so any other comes from Git.
    if (now !== truncateLabel(instance)) return now;
    const chart = chartValue(run, item);
    return chart === now ? undefined : chart;
  };
  return run.inventory.items.flatMap((item) => {
    if (!item.tracked || !item.app) return [];
    const value = after(item, item.app.instance);
    return value === item.labels[labelKey] ? [] : { item, ref: item.ref, labels: item.labels, after: value };
  });
}

/** The value that an object's chart probably gives the label. */
function chartValue(run: Run, item: LiveItem): string | undefined {
  return (
    run.survey.nestedValue(item.ref) ?? (run.site.settings.labelKey === SHARED_KEY ? item.app?.helmRelease : undefined)
  );
}

export function selectorFindings(run: Run, changes: LabelChange[]): Finding[] {
  return simulate(run.survey, changes).map((verdict) => {
    const code = codeOf(run, verdict);
    const related = [...verdict.stops, ...verdict.starts];
    const keep = run.checkpoint.goal.method === 'annotation' ? 'Keep the label with `--to annotation+label`. Or: ' : '';
    return finding(
      code,
      `${nameOf(verdict.holder)} selects ${verdict.selector} at ${verdict.path}. ${verdict.reason}`,
      {
        app: run.inventory.classifier.claims(verdict.holder)[0]?.app.name,
        object: verdict.holder,
        ...(related.length > 0 && { related }),
        fix: code === 'selector-breaks' ? `${keep}${verdict.edit}` : CATALOGUE[code].fix,
      },
    );
  });
}

/**
 * The verdicts after the flip. Where an app's manifests could not be read, we leave its labels, but its next sync may
 * not. So a selector that needs them keeps the verdict that it had at the gate.
 */
export function reviewedSelectors(run: Run, known: LabelChange[]): Finding[] {
  const assumed = selectorFindings(run, labelChanges(run, true));
  return selectorFindings(run, known).map((exact, index) => {
    const doubt = assumed[index];
    if (exact.code !== 'selector-safe' || !doubt) return exact;
    const fix = 'Argo CD did not show these manifests. Check that Git declares the label before that app next syncs.';
    return doubt.code === 'selector-unsettled' ? { ...doubt, fix } : doubt;
  });
}

function codeOf(run: Run, { verdict, stops, starts }: SelectorVerdict): Code {
  if (verdict === 'safe') return 'selector-safe';
  if (run.isRollback) return 'rollback-changes-selector';
  if (verdict === 'starts-matching') return 'selector-starts-matching';
  const known = [...stops, ...starts].every((ref) => run.declared.has(keyOf(ref)));
  if (run.site.settings.labelKey === SHARED_KEY && !known) return 'selector-unsettled';
  return verdict === 'breaks' ? 'selector-breaks' : 'selector-may-break';
}

/** One finding for each app whose label takes another value, or may. */
export function valueFindings(run: Run, changes: ItemChange[]): Finding[] {
  const { labelKey } = run.site.settings;
  const byApp = new Map<string, Finding[]>();
  for (const { item, after } of run.checkpoint.goal.method === 'annotation' ? changes : []) {
    const { app, ref } = item;
    const certain = run.declared.has(keyOf(ref));
    const value = after ?? (certain ? undefined : app?.helmRelease);
    const now = item.labels[labelKey];
    if (!app || value === undefined || value === now || now === undefined || byApp.has(app.name)) continue;
    const details = { app: app.name, object: ref };
    const condition = certain ? '' : ', if its chart sets that label';
    byApp.set(app.name, [
      finding(
        'label-changes-value',
        `In ${app.name}, ${labelKey} changes from ${now} to ${value}${condition}.`,
        details,
      ),
      finding('cures-overwritten-label', `In ${app.name}, Argo CD overwrites the value ${value}${condition}.`, details),
    ]);
  }
  return [...byApp.values()].flat();
}
