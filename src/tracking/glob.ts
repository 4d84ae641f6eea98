const compiled = new Map<string, RegExp>();

/** Argo CD's globs (`*`, `?`, `[a-z]`, `[!a]`, `{a,b}`). Unlike in file globs, `*` also crosses a slash. */
export function matchesGlob(pattern: string, text: string): boolean {
  if (!/[*?[{\\]/.test(pattern)) return pattern === text;
  let expression = compiled.get(pattern);
  if (!expression) compiled.set(pattern, (expression = compile(pattern)));
  return expression.test(text);
}

function compile(pattern: string): RegExp {
  const literal = (text: string): string => text.replace(/[^\w]/g, '\\$&');
  let depth = 0;
  const source = pattern.replace(/\\.|\[[^\]]+\]|\*+|./gs, (token) => {
    if (token.startsWith('*')) return '.*';
    if (token === '?') return '.';
    if (token.length > 1) return token.startsWith('\\') ? literal(token.slice(1)) : token.replace(/^\[!/, '[^');
    if (token === '{') depth++;
    else if (token === '}' && depth > 0) depth--;
    else return token === ',' && depth > 0 ? '|' : literal(token);
    return token === '{' ? '(?:' : ')';
  });
  try {
    return new RegExp(`^${source}$`, 's');
  } catch {
    // Argo CD treats a pattern that does not compile as matching nothing.
    return /(?!)/;
  }
}
