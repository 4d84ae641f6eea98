import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { dump } from 'js-yaml';

/** A new Git repository that Argo CD can reach by `file://`. */
export async function createRepository({ dir, env }, content) {
  const folder = mkdtempSync(join(dir, 'git', 'repository-'));
  const identity = ['-c', 'user.name=Lab', '-c', 'user.email=lab@example.invalid'];
  const git = (...args) => execa('git', [...identity, ...args], { cwd: folder, env, extendEnv: false });

  /**
   * Commits files, each given as text, a manifest or a list of manifests, or as null to delete it.
   * A bare list of manifests stands for `app/manifests.yaml`. Returns the commit's id.
   */
  async function commit(files) {
    for (const [name, value] of Object.entries(Array.isArray(files) ? { 'app/manifests.yaml': files } : files)) {
      const path = join(folder, name);
      mkdirSync(dirname(path), { recursive: true });
      if (value === null) rmSync(path);
      else if (typeof value === 'string') writeFileSync(path, value);
      else writeFileSync(path, [value].flat().map(toYaml).join('---\n'));
    }
    await git('add', '--all');
    await git('commit', '--allow-empty', '--message', 'Change the manifests');
    return (await git('rev-parse', 'HEAD')).stdout;
  }

  await git('init', '--initial-branch', 'main');
  await commit(content);
  return { url: `file://${folder}`, commit };
}

export const toYaml = (manifest) => dump(manifest, { noRefs: true, skipInvalid: true, lineWidth: -1 });
