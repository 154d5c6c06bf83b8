// Runs in the page. Its value is a `Seen`.
(() => {
  // Even if each takes six bytes in JSON, they fit a process's output.
  const maxChars = 2_500_000;
  const maxAttributeChars = 2000;
  const maxFrames = 10;
  const copy = document.implementation.createHTMLDocument();
  /** @type {string[]} */
  const frames = [];

  /**
   * A form's fields shadow its own properties, so they are read through the prototype.
   * @param {Element} element
   * @returns {Node[]}
   */
  const childrenOf = (element) => {
    const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
    const parent = Reflect.get(Element.prototype, "shadowRoot", element) ?? element;
    return assigned.length > 0 ? assigned : [...Reflect.get(Node.prototype, "childNodes", parent)];
  };

  /**
   * A copy as the user would see it: with shadow trees in their place, and nothing that is hidden.
   * @param {Node} node
   * @param {boolean} isVisible Whether its parent is.
   * @returns {Node[]}
   */
  const shown = (node, isVisible) => {
    if (node instanceof Text) return isVisible ? [copy.createTextNode(node.data)] : [];
    if (!(node instanceof Element)) return [];
    /** @type {(selector: string) => boolean} */
    const is = (selector) => Element.prototype.matches.call(node, selector);
    const style = getComputedStyle(node);
    // It says what kind of page this is.
    if (is("script[type='application/ld+json']")) return [copy.importNode(node, true)];
    if (is("script, style, noscript, template, svg")) return [];
    if (style.display === "none" && !is("html, body, head, head *")) return [];
    if (is("iframe[src], frame[src]")) frames.push(Reflect.get(node, "src"));

    // A form is copied as a plain block, for the same reason.
    const element = is("form") ? copy.createElement("div") : copy.importNode(node, false);
    for (const { name, value } of [...element.attributes]) {
      if (value.length > maxAttributeChars) element.removeAttribute(name);
    }
    const hasText = style.visibility !== "hidden" || is("head *");
    for (const child of childrenOf(node).flatMap((it) => shown(it, hasText))) element.append(child);
    return [element];
  };

  const [root] = shown(document.documentElement, true);
  const html = root instanceof Element ? root.outerHTML : "";
  const [navigation] = performance.getEntriesByType("navigation");
  const isFetchable = (/** @type {string} */ url) => /^http.{0,2000}$/.test(url);
  return {
    url: location.href,
    status: navigation instanceof PerformanceNavigationTiming ? navigation.responseStatus : 0,
    html: html.slice(0, maxChars).toWellFormed(),
    text_start: (document.body?.textContent ?? "").slice(0, 1000).toWellFormed(),
    frames: frames.filter(isFetchable).slice(0, maxFrames),
    is_cut: html.length > maxChars,
  };
})();
