import { mkdtemp, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { LABEL_KEY } from '../../src/cli/demo/builder.ts';
import { RetrackError } from '../../src/common/errors.ts';
import { dossierOf } from '../../src/report/dossier.ts';
import { renderHtml } from '../../src/report/html/page.ts';
import { type Result } from '../../src/state/output.ts';
import { monitored, shop, stranger } from '../findings/sites.ts';
import { browserPath, launch } from './browser.ts';
import { finding, fleet, longHistory, result, saying } from './fixtures.ts';

if (!browserPath) process.stderr.write('Skipping the HTML report tests: no Chromium on PATH or in CHROMIUM_BIN.\n');

describe.skipIf(!browserPath)('the HTML report in a browser', () => {
  let browser: Browser;
  let folder: string;
  /** Console messages, uncaught errors, and requests for anything but the page. */
  const noise: string[] = [];

  beforeAll(async () => {
    folder = await mkdtemp(join(tmpdir(), 'retrack-report-'));
    browser = await launch();
  }, 120_000);

  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    expect(noise.splice(0)).toEqual([]);
  }, 120_000);

  afterAll(async () => {
    await browser?.close();
    await rm(folder, { recursive: true });
  }, 120_000);

  async function open(shown: Result, options: BrowserContextOptions = {}): Promise<Page> {
    const file = join(folder, 'report.html');
    const url = pathToFileURL(file).href;
    await writeFile(file, renderHtml(dossierOf(shown, shown.history)));
    const page = await browser.newPage({ offline: true, ...options });
    page.setDefaultTimeout(120_000);
    page.on('console', (message) => noise.push(message.text()));
    page.on('pageerror', (error) => noise.push(error.message));
    page.on('request', (request) => request.url() !== url && noise.push(request.url()));
    await page.goto(url);
    return page;
  }

  const texts = (page: Page, selector: string) => page.locator(selector).allTextContents();

  it('filters and pages 5,000 apps, 100,000 objects and 200,000 writes', async () => {
    const page = await open({ ...fleet(5000), history: longHistory(2, 100_000) });
    await Promise.all(['#writes', '#objects'].map((table) => page.waitForSelector(`${table} td`)));
    expect(await texts(page, 'output')).toEqual(['1–25 of 5,000', '1–25 of 100,000', '1–25 of 200,001']);
    expect((await stat(join(folder, 'report.html'))).size).toBeLessThan(5_000_000);
    await page.fill('#writes input', 'argocd-cm');
    expect(await texts(page, '#writes td:last-child')).toEqual(['data.application.resourceTrackingMethod: label']);
    expect(await page.locator('*').count()).toBeLessThan(2000);

    await page.selectOption('#apps select', 'held');
    await page.click('#apps button:text("Next")');
    expect(await page.textContent('#apps output')).toBe('26–50 of 50');
    expect(await page.isDisabled('#apps button:text("Next")')).toBe(true);
    await page.fill('#apps input', 'TEAM-49');
    expect(await texts(page, '#apps td:nth-child(2)')).toEqual(['argocd/team-4999']);

    await page.fill('#objects input', 'team-4999 configmap');
    expect(await page.textContent('#objects output')).toBe('1–10 of 10');
    await page.selectOption('#objects select', 'orphan');
    expect(await texts(page, '#objects td:nth-child(2)')).toEqual(['ConfigMap/team-4999/part-0']);
    await page.fill('#objects input', 'absent');
    expect(await page.textContent('#objects output')).toBe('Nothing matches');
  });

  it('shows markup in an annotation as text', async () => {
    const text = `"'></script><img src=x onerror="console.log('ran')"><!--<script>&amp;`;
    const page = await open(saying(text));
    expect(await page.locator('img').count()).toBe(0);
    for (const selector of [
      '#objects td:last-child',
      '#apps td:last-child',
      '#writes td:nth-child(3)',
      'article .message',
      'pre',
    ]) {
      expect(await page.textContent(selector), selector).toBe(text);
    }
  });

  it('sets the code in our messages as code, and leaves the backticks of a cluster alone', async () => {
    const page = await open(saying('Use `a <b>`.'));
    for (const selector of ['.lead', '#findings .message', '#apps td:last-child', '#timeline .summary']) {
      expect(await page.textContent(`${selector} code`), selector).toBe('a <b>');
    }
    expect(await page.textContent('#objects td:last-child')).toBe('Use `a <b>`.');
  });

  it('opens with the side effects, even those that are only information', async () => {
    const findings = [finding(), finding({ severity: 'info', message: 'Its Secret changed.', sideEffect: true })];
    const page = await open(result({ findings }));
    expect(await texts(page, 'header + section article .message:visible')).toEqual(['Its Secret changed.']);
  });

  it('draws the flip after the inventory', async () => {
    const site = shop();
    // The clock of an installation in memory moves only in a wait, so each call is made to take some time.
    const intercept = (_call, proceed) => site.ports.clock.sleep(100, new AbortController().signal).then(proceed);
    const page = await open(await site.perform('run', { intercept }));
    const box = (selector) => page.locator(`#timeline ${selector} rect`).boundingBox();
    const [inventory, flip] = [await box('tr:has(th:has-text("inventory"))'), await box('tr:has(th:has-text("flip"))')];
    expect(inventory.x + inventory.width).toBeLessThan(flip.x);
  });

  it('spells out bidi and control characters', async () => {
    const page = await open(saying('a\u202eb\u0007'));
    expect(await page.textContent('#objects td:last-child')).toBe('a\\u{202e}b\\u{7}');
    expect(await page.textContent('html')).not.toContain('\u202e');
  });

  it('lets no other script run', async () => {
    const page = await open(result());
    const refused = page.waitForEvent('console');
    await page.evaluate(`document.body.append(Object.assign(document.createElement('script'), { text: 'ran = 1' }))`);
    await refused;
    expect(await page.evaluate('typeof ran')).toBe('undefined');
    expect(noise.splice(0)).toEqual([expect.stringContaining('Content Security Policy')]);
  });

  it('shows where a failed run stands, without script', async () => {
    const site = shop((argo) => (monitored(LABEL_KEY)(argo), stranger(argo)));
    const intercept = ({ run, name }, proceed) =>
      run.step === 'sync' && name === 'list' ? Promise.reject(new RetrackError('No.', 'Ask.')) : proceed();
    const failed = await site.perform('run', { accepted: ['selector-breaks'], intercept });
    expect(failed.error?.message).toBe('No.');

    const page = await open(failed, { javaScriptEnabled: false });

    expect(await texts(page, '#timeline tr[data-tone=done] th')).toContain('review');
    expect(await texts(page, '#timeline tr[data-tone=pending] th')).toContain('verify');
    expect(await texts(page, '#timeline tr[data-tone=failed] th')).toEqual(['sync']);
    expect((await texts(page, '.group > summary code'))[0]).toBe('selector-breaks');
    expect(await texts(page, '.group[data-tone=warning] > summary code')).toEqual(
      expect.arrayContaining(['stranger', 'ignore-rule-in']),
    );
    expect(await texts(page, '[data-tone=blocker] .related code')).toEqual(['Service/web/web']);
  });

  it('shows that a finished run is done', async () => {
    const page = await open(await shop().perform('run'), { javaScriptEnabled: false });
    expect(await texts(page, '#timeline tr[data-tone=done] th')).toContain('verify');
    expect(await texts(page, '#next code')).toEqual(['verify']);
  });

  it('folds a long group of findings and drops none', async () => {
    const page = await open(fleet(800));
    const commands = page.locator('.group[data-tone=warning] pre:visible');
    expect(await commands.count()).toBe(5);
    await page.click('summary:text("3 more")');
    expect(await commands.count()).toBe(8);
  });

  it('marks a rehearsal and lists its writes', async () => {
    const page = await open(result({ rehearsal: true, writes: [{ step: 'flip', command: 'kubectl patch' }] }));
    expect(await page.textContent('.notice')).toContain('This is a rehearsal.');
    expect(await texts(page, '#writes td')).toEqual(['flip', 'kubectl patch']);
  });

  it('follows the colour scheme and fits a phone', async () => {
    const page = await open(fleet(200), { viewport: { width: 390, height: 800 }, colorScheme: 'light' });
    const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
    const light = await background();
    await page.emulateMedia({ colorScheme: 'dark' });
    expect(await background()).not.toBe(light);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390);
  });
});
