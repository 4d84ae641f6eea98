import { addApp, byHand, manifest } from '../../src/cli/demo/builder.ts';
import { nameOf } from '../../src/common/kube-object.ts';
import { estate } from '../memory/estates.ts';

export const SHOP = [
  manifest('v1', 'Namespace', 'shop'),
  manifest('v1', 'Service', 'shop/web'),
  manifest('apps/v1', 'Deployment', 'shop/web'),
];

/** The app `shop`, which declares no label, and these objects beside it. */
export const shopWith = (objects, { settings = {}, plan = {}, version = undefined } = {}) =>
  estate(
    (argo) => {
      addApp(argo, 'shop', { manifests: SHOP, ...plan });
      for (const object of objects) byHand(argo, object);
    },
    settings,
    version,
  );

export const aboutLabel = ({ findings }) =>
  findings.filter(({ code }) => /^(selectors?|key|label|cilium|script|legacy)-|-selector$/.test(code));

/** Each finding about the label as its code, followed by the objects that it concerns. */
export const verdictsOf = (result) =>
  aboutLabel(result).map(({ code, related = [] }) => [code, ...related.map(nameOf)].join(' '));
