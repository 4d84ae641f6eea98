export const REACTIONS = {};
