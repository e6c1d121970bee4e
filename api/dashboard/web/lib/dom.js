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
 * Makes parent's children look like these while keeping the elements that it has, so that
 * focus and selection survive a refresh. Of the handlers, only onclick is carried over.
 */
export function update(parent, ...children) {
  const fresh = nodes(children);
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
  fresh.forEach((node, i) => (parent.childNodes[i] ? morph(parent.childNodes[i], node) : parent.append(node)));
}

function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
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
