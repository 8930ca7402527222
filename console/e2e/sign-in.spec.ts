import { expect, type Page } from "@playwright/test";

import { button, dialog, inspect, replaceDefinition, test } from "./fixtures";
import { startProvider } from "./provider";

test.use({ ignoreHTTPSErrors: true });

const POLICY = JSON.stringify({ Statement: { Effect: "Allow", Action: "states:List*", Resource: "*" } });

test("a token signs in, and what its policy denies says so", async ({ page, stepwell }) => {
  stepwell.write("reader.json", POLICY);
  stepwell.write("token", "right-token");
  await stepwell.start('[[principals]]\nname = "reader"\ntoken_file = "token"\npolicy = "reader.json"');
  await page.goto(`${stepwell.url}/activities`);
  await page.getByLabel("Token").fill("wrong-token");
  await button(page, "Sign in").click();
  await expect(page.getByRole("alert")).toContainText("no principal has this token");
  await inspect(page, "sign-in");
  await page.getByLabel("Token").fill("right-token");
  await button(page, "Sign in").click();
  await expect(page.getByRole("heading", { name: "No activities" })).toBeVisible();
  await expect(page.getByTitle("Signed in as reader")).toBeVisible();

  await page.getByRole("link", { name: "Cluster" }).click();
  await expect(page.locator(".empty")).toContainText(/Ask whoever runs this server.*states:DescribeCluster/);
  await inspect(page, "denied");
  await button(page, "Sign out").click();
  await expect(page.getByLabel("Token")).toBeVisible();
});

const TEXT = '{"StartAt": "Mine", "States": {"Mine": {"Type": "Succeed"}}}';
const editor = (page: Page) => page.getByRole("textbox", { name: "Definition" });
const kept = (page: Page) => page.evaluate(() => JSON.stringify([localStorage, sessionStorage]));

async function logIn(page: Page, name: string): Promise<void> {
  await page.getByLabel("Login").fill(name);
  await page.getByLabel("Login").press("Enter");
}

async function signInAt(page: Page, url: string, { stay = false } = {}): Promise<void> {
  await page.goto(url);
  await page.getByLabel("Stay signed in").setChecked(stay);
  await page.getByRole("link", { name: "Continue with" }).click();
  await logIn(page, "ada");
  await expect(page.getByTitle("Signed in as ada@example.com")).toBeVisible();
}

/** The token of the page's next request. */
async function nextToken(page: Page): Promise<string | undefined> {
  const request = page.waitForRequest((request) => "authorization" in request.headers());
  await page.evaluate(() => dispatchEvent(new Event("visibilitychange")));
  return (await request).headers().authorization;
}

/** Answers for the server that the token has expired, which it would say only after 30 seconds of leeway. */
async function expireToken(page: Page): Promise<void> {
  const token = await nextToken(page);
  const json = { __type: "ExpiredTokenException", message: "The security token is expired" };
  // A token that is issued in the same second may be the same.
  await page.waitForTimeout(1000);
  await page.route(
    ({ pathname }) => pathname === "/",
    (route) =>
      route.request().headers().authorization === token
        ? route.fulfill({ status: 403, json })
        : route.fallback(),
  );
}

test("a token that is withdrawn loses no text, not even a dialog's", async ({ page, stepwell }) => {
  const config =
    '[[principals]]\nname = "ada"\ntoken_file = "token"\npolicy = "all.json"\n[roles.stepwell]\npolicy = "all.json"';
  stepwell.write("all.json", POLICY.replace("states:List*", "*"));
  stepwell.write("token", "first");
  await stepwell.start(config);
  await page.goto(`${stepwell.url}/editor`);
  await page.getByLabel("Token").fill("first");
  await button(page, "Sign in").click();
  await replaceDefinition(page, TEXT);
  await button(page, "Create").click();
  await dialog(page).getByLabel("Name").fill("kept");

  stepwell.write("token", "second");
  await stepwell.start(config);
  await page.keyboard.press("Enter");
  await page.getByLabel("Token").fill("second");
  await inspect(page, "sign-in-again");
  await button(page, "Sign in").click();
  await expect(dialog(page).getByLabel("Name")).toHaveValue("kept");
  await button(dialog(page), "Create").click();
  await page.getByRole("link", { name: "Edit" }).click();
  await expect(editor(page)).toContainText("Mine");
});

test("OIDC comes back to the page that was asked for, and signing out ends it all", async ({
  page,
  context,
  stepwell,
}) => {
  const { events } = await startProvider(stepwell, { givesRefreshTokens: true });
  await signInAt(page, `${stepwell.url}/activities`);
  await expect(page.getByRole("heading", { name: "No activities" })).toBeVisible();
  const [other, asleep] = [await context.newPage(), await context.newPage()];
  for (const tab of [other, asleep]) {
    await tab.goto(`${stepwell.url}/editor`);
    await tab.getByRole("link", { name: "Continue with" }).click();
    await expect(tab.getByTitle("Signed in as")).toBeVisible();
  }
  await asleep.goto(`${stepwell.url}/healthz`);
  await replaceDefinition(other, TEXT);
  await expect.poll(() => kept(page)).toContain("Mine");

  await button(page, "Sign out").click();
  await expect(dialog(page)).toContainText("erases a draft");
  await inspect(page, "sign-out");
  await button(dialog(page), "Sign out").click();
  await button(page, "Log out").click();
  await asleep.goBack();
  for (const tab of [page, other, asleep]) {
    await expect(tab.getByRole("heading", { name: "Sign in to Stepwell" })).toBeVisible();
    expect(await kept(tab)).not.toMatch(/Mine|token/);
  }
  expect(events).toEqual(expect.arrayContaining(["revoked", "logged out"]));
  await page.getByRole("link", { name: "Continue with" }).click();
  await expect(page.getByLabel("Login")).toBeVisible();

  await page.goto(`${stepwell.url}/sign-in?code=1&state=unasked`);
  await expect(page.getByRole("alert")).toContainText("not begun in this tab");
});

test("tabs that share a login renew it before it expires, with each refresh token once", async ({
  page,
  context,
  stepwell,
}) => {
  const { events } = await startProvider(stepwell, { givesRefreshTokens: true });
  await context.clock.install();
  await signInAt(page, `${stepwell.url}/activities`, { stay: true });
  const other = await context.newPage();
  await other.goto(`${stepwell.url}/activities`);
  await expect(other.getByTitle("Signed in as")).toBeVisible();
  const first = await nextToken(page);

  await context.clearCookies();
  await context.clock.fastForward("50:00");
  for (const tab of [page, other]) await expect.poll(() => nextToken(tab)).not.toBe(first);
  expect(await nextToken(other)).toBe(await nextToken(page));
  expect(events).toEqual(["authorization_code", "refresh_token"]);
});

test("with no refresh token, a login renews while the provider's lasts, and then asks in another tab", async ({
  page,
  context,
  stepwell,
}) => {
  const { events } = await startProvider(stepwell);
  await signInAt(page, `${stepwell.url}/editor`);
  await expireToken(page);
  await replaceDefinition(page, TEXT);
  await expect(page.locator('[data-state="Mine"]')).toBeVisible();
  expect(events).toEqual(["authorization_code", "authorization_code"]);

  await button(page, "Create").click();
  await dialog(page).getByLabel("Name").fill("kept");
  await context.clearCookies();
  await expireToken(page);
  await page.keyboard.press("Enter");
  const opened = context.waitForEvent("page");
  await page.getByRole("link", { name: "Continue with" }).click();
  const tab = await opened;
  await Promise.all([tab.waitForEvent("close"), logIn(tab, "ada")]);
  await button(dialog(page), "Create").click();
  await expect(page.getByRole("heading", { name: "kept" })).toBeVisible();
});
