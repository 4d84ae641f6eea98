import fc from 'fast-check';
import { Requirement } from '../../src/common/label-selector.ts';
import { KEY } from './builders.ts';

// Few keys and values, so that selectors and labels often meet. Some look like syntax or like built-in properties.
const keys = fc.constantFrom(KEY, KEY, `${KEY}-id`, 'tier', 'constructor', 'in');
export const values = fc.constantFrom('shop', 'Shop', 'shop.v2', '', '7', '010', 'notin');

export const labelSets = fc.dictionary(keys, values, { maxKeys: 4, noNullPrototype: true });

export const requirements: fc.Arbitrary<Requirement> = fc.oneof(
  fc.record({
    key: keys,
    operator: fc.constantFrom('In', 'NotIn'),
    values: fc.uniqueArray(values, { minLength: 1, maxLength: 3 }),
  }),
  fc.record({ key: keys, operator: fc.constantFrom('Exists', 'DoesNotExist'), values: fc.constant<string[]>([]) }),
  fc.record({ key: keys, operator: fc.constantFrom('Gt', 'Lt'), values: fc.nat(12).map((bound) => [String(bound)]) }),
);

export const selectors = fc.array(requirements, { maxLength: 3 });
