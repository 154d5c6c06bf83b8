// Runs in the page. Its value is a `Seen`.
(() => {
  // Even if each takes six bytes in JSON, they fit a process's output.
  const maxChars = 2_500_000;
  const copy = document.implementation.createHTMLDocument();

  /**
   * A copy as the user would see it: with shadow trees in their place, and nothing that is hidden.
   * @param {Node} node
   * @returns {Node[]}
   */
  const shown = (node) => {
    if (node instanceof Text) return [copy.createTextNode(node.data)];
    if (!(node instanceof Element) || node.matches("script, style, noscript, template, svg")) return [];
    if (node.closest("body") && getComputedStyle(node).display === "none") return [];
    const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    const children = assigned.length > 0 ? assigned : [...(node.shadowRoot ?? node).childNodes];
    const element = copy.importNode(node, false);
    for (const child of children.flatMap(shown)) element.appendChild(child);
    return [element];
  };

  const [root] = shown(document.documentElement);
  const html = root instanceof Element ? root.outerHTML : "";
  const [navigation] = performance.getEntriesByType("navigation");
  return {
    url: location.href,
    status: navigation instanceof PerformanceNavigationTiming ? navigation.responseStatus : 0,
    html: html.slice(0, maxChars).toWellFormed(),
    text_start: (document.body?.innerText ?? "").slice(0, 1000).toWellFormed(),
    is_cut: html.length > maxChars,
  };
})();
