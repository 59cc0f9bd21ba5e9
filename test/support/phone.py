"""What makes a report unreadable in Chromium at a phone's width."""

from support.browser import chromium_or_skip

# The plots' labels are 10 points high, at 170 dots an inch.
_FAULTS = r"""() => {
  const faults = document.documentElement.scrollWidth > innerWidth ? ["the page overflows"] : [];
  for (const image of document.images) {
    const label = 10 / 72 * 170 * image.clientWidth / image.naturalWidth;
    if (!(label >= 11)) faults.push(`labels of ${label.toFixed(0)} px: ${image.alt}`);
  }
  for (const table of document.querySelectorAll("table")) {
    if (table.getBoundingClientRect().right > innerWidth) faults.push("a table overflows");
    const texts = document.createTreeWalker(table, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      for (const word of texts.currentNode.data.matchAll(/[\w.]+/g)) {
        const range = new Range();
        range.setStart(texts.currentNode, word.index);
        range.setEnd(texts.currentNode, word.index + word[0].length);
        if (range.getClientRects().length > 1) faults.push(`broken in the middle: ${word[0]}`);
      }
    }
  }
  return faults;
}"""


def faults(report):
    with chromium_or_skip() as browser:
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto(report.as_uri())
        return page.evaluate(_FAULTS)
