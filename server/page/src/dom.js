// Describes elements as plain values, and changes the document only where it differs from them, so
// that focus, selection and scrolling outlast an update. A string is only ever text, never markup.

/** @typedef {string | number | boolean | null | undefined} Attribute */
/** @typedef {Record<string, Attribute | Record<string, string> | ((event: any) => void)>} Props */
/** @typedef {{ tag: string, props: Props, children: (Description | string)[] }} Description */
/** @typedef {Description | Attribute | Children} Child */
/** @typedef {{ [index: number]: Child, length: number }} Children */

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, Description>} */
const drawn = new WeakMap();

/**
 * An element, as in `h("a.button.primary", { href }, "Run")`. One with another `key` is made anew.
 * `onmount` is called with a new element once it is in the document.
 * @param {string} selector
 * @param {Props} [props]
 * @param {...Child} children
 * @returns {Description}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children: flatten(children) };
}

/**
 * Makes an element's children match a description.
 * @param {Element} parent
 * @param {Child} children
 */
export function render(parent, children) {
  const wanted = flatten(children);
  const nodes = [...parent.childNodes];
  for (const [index, child] of wanted.entries()) {
    const old = nodes[index];
    const node = typeof child === "string" ? text(old, child) : element(parent, old, child);
    if (!old) parent.append(node);
    else if (node !== old) old.replaceWith(node);
  }
  for (const extra of nodes.slice(wanted.length)) extra.remove();
}

/**
 * What is left out stays as empty text, so that its siblings keep their places.
 * @param {Child} child
 * @returns {(Description | string)[]}
 */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (child == null || typeof child === "boolean") return [""];
  return [typeof child === "object" && "tag" in child ? child : String(child)];
}

/** @type {(old: Node | undefined, data: string) => Node} */
function text(old, data) {
  return old instanceof Text && old.data === data ? old : new Text(data);
}

/** @type {(parent: Element, old: Node | undefined, wanted: Description) => Node} */
function element(parent, old, wanted) {
  const { tag, props } = wanted;
  const last = old && drawn.get(old);
  const before = last?.tag === tag && last.props.key === props.key ? last.props : null;
  const namespace = tag === "svg" ? SVG : parent.namespaceURI;
  const node = /** @type {HTMLElement} */ (before ? old : document.createElementNS(namespace, tag));
  render(node, wanted.children);
  for (const name of Object.keys({ ...before, ...props })) {
    const isOwn = name === "key" || name === "onmount";
    if (!isOwn && props[name] !== before?.[name]) set(node, name, props[name]);
  }
  const { onmount } = props;
  if (!before && typeof onmount === "function") queueMicrotask(() => onmount(node));
  drawn.set(node, wanted);
  return node;
}

/** @type {(node: HTMLElement, name: string, value: Props[string]) => void} */
function set(node, name, value) {
  if (name.startsWith("on") || name === "value") Object.assign(node, { [name]: value ?? null });
  else if (value == null || value === false) node.removeAttribute(name);
  else if (typeof value === "object") Object.assign(node.style, value);
  else node.setAttribute(name, value === true ? "" : String(value));
}
