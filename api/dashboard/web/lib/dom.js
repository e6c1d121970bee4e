// The only code that makes elements. A string always becomes a text node.

/** h("a.button", {href}, "Open") makes an element. Null, false and "" make nothing, and lists are flattened. */
export function h(selector, ...rest) {
  return build((tag) => document.createElement(tag), selector, rest);
}

/** Like h, for the elements of an SVG. */
export function svg(selector, ...rest) {
  return build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, rest);
}

function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag || "div");
  if (classes.length) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("aria-") ? value != null : value != null && value !== false) element.setAttribute(name, value);
  }
  for (const node of nodes(rest)) element.append(node);
  return element;
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

/** Replaces the children of parent. */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/**
 * Makes parent's children look like these while keeping the nodes that it has, so that focus, selection and the scroll
 * position survive a refresh. An element with a data-key is only matched with its like. Of the handlers, only onclick is carried over.
 */
export function update(parent, ...children) {
  const fresh = nodes(children);
  const keyOf = (node) => node.dataset?.key;
  const wanted = new Set(fresh.map(keyOf));
  for (const old of [...parent.childNodes]) if (keyOf(old) != null && !wanted.has(keyOf(old))) old.remove();
  const keyed = new Map([...parent.childNodes].map((old) => [keyOf(old), old]));
  let next = parent.firstChild;
  for (const node of fresh) {
    const old = keyOf(node) != null ? keyed.get(keyOf(node)) : next && keyOf(next) == null && next;
    if (old && old === next) next = next.nextSibling;
    else parent.insertBefore(old || node, next);
    if (old) morph(old, node);
  }
  while (next?.nextSibling) next.nextSibling.remove();
  next?.remove();
}

/** Whether the user has the focus or a selection in an element, or has scrolled a text in it away from both ends. */
export function isInUse(element) {
  const selection = getSelection();
  const midway = (box) => box.scrollTop > 0 && !isAtEnd(box);
  return element.contains(document.activeElement) || (!selection.isCollapsed && element.contains(selection.anchorNode)) || [...element.querySelectorAll(".text")].some(midway);
}

export const isAtEnd = (box) => box.scrollHeight - box.scrollTop - box.clientHeight < 30;

function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old instanceof Text) {
    // Replacing all of a text would drop a selection in it.
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return;
  }
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = value; // The policy forbids setting it as an attribute.
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  update(old, [...fresh.childNodes]);
}
