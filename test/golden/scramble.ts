import ts from 'typescript';

/** The files whose words are not ours to choose: Argo CD's and Kubernetes' own, those that are stored, and names in code. */
const NOT_WORDING =
  /src\/(rehearsal\/(model|redact)|cli\/demo\/(builder|example)|state\/released|tracking\/(understood|difference|ignore-rule)|apps\/sync\/previous-state|machine\/machine|installation\/selectors\/known-kinds|common\/(kube-object|label-selector))\b/;

const shifted = (text, by) =>
  text.replace(/\\.|[a-z]/g, (letter) =>
    letter.length > 1 ? letter : String.fromCharCode(97 + ((letter.charCodeAt(0) - 97 + by) % 26)),
  );

/**
 * A Vite plugin that makes nonsense of every piece of text in the source that has a space beside a letter. Each gets a
 * key of its own, so neither a pattern nor a second copy of the words can recognise it.
 */
export const scramble = {
  name: 'scramble',
  enforce: 'pre',
  transform(code, file) {
    if (!/\/(src|steps)\/.*\.ts$/.test(file) || /node_modules/.test(file) || NOT_WORDING.test(file)) return undefined;
    const source = ts.createSourceFile(file, code, ts.ScriptTarget.Latest);
    const visit = (node) => {
      const isText = ts.isStringLiteralLike(node) || ts.isTemplateLiteralToken(node);
      // The tag of our operation is stored in the cluster, and is no sentence.
      if (ts.isVariableDeclaration(node) && node.name.text === 'tag') return;
      if (isText && /[a-z] | [a-z]/.test(node.text)) {
        const start = node.getStart(source);
        code = code.slice(0, start) + shifted(code.slice(start, node.end), 1 + (start % 25)) + code.slice(node.end);
      }
      ts.forEachChild(node, visit);
    };
    visit(source);
    return code;
  },
};
