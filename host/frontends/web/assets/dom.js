// Builds the page from elements and text. No string is ever read as HTML.

const MATHML = "http://www.w3.org/1998/Math/MathML";

/** @typedef {Node | string | false | null} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Name
 * @param {Name} name
 * @param {string} className
 * @param {Child[]} children
 */
export function make(name, className, ...children) {
  const element = document.createElement(name);
  if (className) element.className = className;
  return fill(element, children);
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) if (child) parent.append(child);
  return parent;
}

/**
 * @param {string} className
 * @param {() => unknown} act
 * @param {Child[]} children
 */
export function button(className, act, ...children) {
  const element = make("button", className, ...children);
  element.type = "button";
  element.addEventListener("click", act);
  return element;
}

/**
 * Builds a clickable row for a list of choices.
 * @param {string} label
 * @param {string} detail
 * @param {() => unknown} act
 */
export function row(label, detail, act) {
  return make("li", "", button("", act, make("span", "", label), make("small", "", detail)));
}

/**
 * @param {string} className
 * @param {Child[]} title
 * @param {boolean} isOpen
 * @param {Child[]} content
 */
export function folded(className, title, isOpen, content) {
  const element = make(
    "details",
    className,
    make("summary", "", ...title),
    make("div", "", ...content),
  );
  element.open = isOpen;
  return element;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function part(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`The page has no ${id}.`);
  return element;
}

/**
 * @param {Markup} node
 * @returns {Node | string}
 */
export function build(node) {
  if (typeof node === "string") return node;
  const [name, attributes, children] = node;
  // Among the element names that the server sends, only MathML's start with "m".
  const element = name.startsWith("m")
    ? document.createElementNS(MATHML, name)
    : document.createElement(name);
  for (const [attribute, value] of attributes) {
    if (attribute === "style") element.style.cssText = value;
    else element.setAttribute(attribute, value);
  }
  return fill(element, children.map(build));
}

/**
 * Updates `old` to match `fresh`. Unchanged nodes keep their selection, focus and open state.
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
export function patch(old, fresh) {
  if (old instanceof HTMLDetailsElement && fresh instanceof HTMLDetailsElement)
    fresh.open = old.open;
  if (old.isEqualNode(fresh)) return;
  if (old instanceof Text && fresh instanceof Text && fresh.data.startsWith(old.data)) {
    old.appendData(fresh.data.slice(old.length));
  } else if (old.cloneNode().isEqualNode(fresh.cloneNode())) {
    const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
    for (const gone of olds.slice(freshes.length)) gone.remove();
    for (const [at, child] of freshes.entries()) {
      const before = olds[at];
      if (before) patch(before, child);
      else old.appendChild(child);
    }
  } else {
    old.replaceWith(fresh);
  }
}

/** @param {Picture} picture */
export function image({ media_type, data }) {
  const element = make("img", "");
  element.alt = "A picture";
  element.src = `data:${/^image\/\w+$/.test(media_type) ? media_type : "image/png"};base64,${data}`;
  return element;
}

/**
 * Sets the text only if it differs, so that a screen reader does not announce it again.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {unknown} problem An error, a message, or "" for none. */
export function complain(problem) {
  const element = part("problem", HTMLElement);
  element.textContent = messageOf(problem);
  element.hidden = !element.textContent;
}

/** @param {unknown} problem */
export function messageOf(problem) {
  const text = problem instanceof Error ? problem.message : String(problem);
  // A name such as a file's or a model's keeps its case.
  return text.replace(/^(?!harness )[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
}
