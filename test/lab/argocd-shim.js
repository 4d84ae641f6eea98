#!/usr/bin/env node
// Stands in front of `argocd` on PATH: tells the test about the call, waits for its answer, then runs the real one.
import { spawnSync } from 'node:child_process';

const args = process.argv.slice(2);
await fetch(process.env.LAB_HOOK_URL, { method: 'POST', body: JSON.stringify(args) });
process.exit(spawnSync(process.env.LAB_ARGOCD, args, { stdio: 'inherit' }).status ?? 1);
