// What a user does and sees, in the words of the tests.

export const card = (page, name, state) =>
  page.getByRole("region", { name: `main/${name}, ${state}` });

export const click = (within, role, name) =>
  within.getByRole(role, { name, exact: true }).first().click();

/** A function's line in Runs. */
export const line = (page, name) =>
  page.getByRole("row").filter({ has: page.getByRole("rowheader", { name: `main/${name}` }) });

export const sees = (page, selector, hasText) =>
  page.locator(selector, { hasText }).first().waitFor();

export async function texts(page, selector) {
  await page.locator(selector).first().waitFor();
  return page.locator(selector).allTextContents();
}

export async function runAll(page, last = "sum") {
  await click(page, "button", "Run all");
  await sees(page, ".toast", "Ran ");
  await card(page, last, "fresh").waitFor();
}

/** Whether all of one element is within another's box. */
export async function isInside(inner, outer) {
  const [a, b] = [await inner.boundingBox(), await outer.boundingBox()];
  return (
    a.x >= b.x && a.y >= b.y && a.x + a.width <= b.x + b.width && a.y + a.height <= b.y + b.height
  );
}
