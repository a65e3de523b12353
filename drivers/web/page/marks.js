// Remembers what the DOM cannot be asked afterwards.
const listeners = new WeakMap(); // a target's event types
const listenedFor = new Set();
const unreadable = new WeakSet();
let usesWebGL = false;

const listen = EventTarget.prototype.addEventListener;
const on = (target, type, listener, options) => apply(listen, target, [type, listener, options]);
after(EventTarget.prototype, "addEventListener", (target, [type]) => {
  target ??= window;
  // Playwright's own helper listens to the window for every kind of input.
  if (target === window && /InjectedScript/.test(new Error().stack)) return;
  listenedFor.add(type);
  listeners.set(target, (listeners.get(target) ?? new Set()).add(type));
});
const hears = (target, types) =>
  types.some((type) => target[`on${type}`] || listeners.get(target)?.has(type));

// WebGL drops its pixels once they are shown, and a worker's are out of reach.
after(HTMLCanvasElement.prototype, "getContext", (canvas, [type], context) => {
  if (!context || type === "2d") return;
  unreadable.add(canvas);
  usesWebGL = true;
});
after(HTMLCanvasElement.prototype, "transferControlToOffscreen", (canvas) => unreadable.add(canvas));

// A closed root is made open for the outline, which is read from another world. The game's own
// scripts still find it closed.
const rootOf = (() => {
  const { attachShadow } = Element.prototype;
  const { get } = getOwnPropertyDescriptor(Element.prototype, "shadowRoot");
  const closed = new WeakSet();
  Element.prototype.attachShadow = function (options) {
    const hides = options?.mode === "closed";
    const root = apply(attachShadow, this, [hides ? { ...options, mode: "open" } : options]);
    if (hides) {
      closed.add(this);
      defineProperty(root, "mode", { value: "closed" });
    }
    return root;
  };
  defineProperty(Element.prototype, "shadowRoot", {
    get() {
      return closed.has(this) ? null : apply(get, this, []);
    },
  });
  return (element) => apply(get, element, []);
})();
const childrenOf = (element) => [...element.childNodes, ...(rootOf(element)?.childNodes ?? [])];

// A see-through field or an empty hotspot is usually laid over a picture of one, so it counts.
const isFaded = (element) => {
  const overlay = element.matches("input,select") || !(element.textContent.trim() || element.firstElementChild);
  const outer = (inner) => inner.parentElement ?? inner.getRootNode().host;
  let opacity = 1;
  for (let at = overlay ? outer(element) : element; at; at = outer(at))
    opacity *= getComputedStyle(at).opacity;
  return opacity < 0.02;
};
