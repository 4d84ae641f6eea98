export const OPERATORS = {};
