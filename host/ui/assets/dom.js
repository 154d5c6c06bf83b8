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
 * A row of a list to choose from.
 * @param {string} label
 * @param {string} detail
 * @param {() => unknown} act
 */
export function row(label, detail, act) {
  return make("li", "", button("", act, make("span", "", label), make("small", "", detail)));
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
  // Of the names that are sent, just those of MathML start so.
  const element = name.startsWith("m")
    ? document.createElementNS(MATHML, name)
    : document.createElement(name);
  for (const [attribute, value] of attributes) {
    if (attribute === "style") element.style.cssText = value;
    else element.setAttribute(attribute, value);
  }
  return fill(element, children.map(build));
}

/** @param {Picture} picture */
export function image({ media_type, data }) {
  const element = make("img", "");
  element.alt = "A picture";
  element.src = `data:${/^image\/\w+$/.test(media_type) ? media_type : "image/png"};base64,${data}`;
  return element;
}

/**
 * Leaves it be if it is the same, so that a screen reader does not say it again.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {unknown} problem An error, a message, or "" for none. */
export function complain(problem) {
  const [element, text] = [part("problem", HTMLElement), messageOf(problem)];
  element.textContent = text.charAt(0).toUpperCase() + text.slice(1);
  element.hidden = !text;
}

/** @param {unknown} problem */
export function messageOf(problem) {
  return problem instanceof Error ? problem.message : String(problem);
}
