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
const PRESSES = ["click", "mousedown", "mouseup", "pointerdown", "pointerup", "touchstart", "touchend"];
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

const outer = (inner) => inner.parentElement ?? inner.getRootNode().host;

// A see-through field or an empty hotspot is usually laid over a picture of one, so it counts.
const isSeeThrough = (element) => {
  const overlay = element.matches("input,select") || !(element.textContent.trim() || element.firstElementChild);
  let opacity = 1;
  for (let at = overlay ? outer(element) : element; at; at = outer(at))
    opacity *= getComputedStyle(at).opacity;
  return opacity < 0.02;
};

// Slid out of a box that a player cannot scroll, like the panels of a carousel.
const isClipped = (element) => {
  const [x, y, width, height] = boxOf(element);
  if (!width || !height) return false;
  for (let at = outer(element); at && at !== document.body; at = outer(at)) {
    const { overflow } = getComputedStyle(at), [left, top, across, down] = boxOf(at);
    if (/auto|scroll/.test(overflow)) return false;
    const apart = x >= left + across || y >= top + down || x + width <= left || y + height <= top;
    if (apart && /^(hidden|clip)$/.test(overflow))
      return !element.contains(element.getRootNode().elementFromPoint(x + width / 2, y + height / 2));
  }
  return false;
};

// Above the page or to its left, where no scrolling goes.
const isOffThePage = (element) => {
  const [x, y, width, height] = boxOf(element);
  if (!width || !height || (x + width > 0 && y + height > 0)) return false;
  let [right, bottom] = [x + width, y + height];
  for (let at = outer(element); at; at = outer(at)) {
    const { direction, flexDirection } = getComputedStyle(at);
    if (direction === "rtl" || flexDirection.endsWith("reverse")) return false; // it scrolls backwards
    right += at.scrollLeft;
    bottom += at.scrollTop;
  }
  return (right <= 0 || bottom <= 0) && !element.matches("input"); // whose label may be in view
};

const isFaded = (element) => isSeeThrough(element) || isClipped(element) || isOffThePage(element);
