// The files of this folder run before the game, in one closure, and add to `runtally` what Python
// calls. A game may name anything `Node` or `Map`, so each global that they use is taken here.
const {
  Element, Error, Int32Array, Map, MessageChannel, Node, NodeFilter, Number,
  OffscreenCanvas, Promise, Proxy, Set, String, Uint8Array, WeakMap, WeakSet,
  clearTimeout, getComputedStyle, queueMicrotask, requestAnimationFrame, setTimeout,
  visualViewport: viewport,
} = window;
const { floor, imul, max, min, round } = Math;
const { apply, construct, defineProperty, getOwnPropertyDescriptor } = Reflect;
const { stringify } = JSON;
const realNow = performance.now.bind(performance);
const runtally = {};
defineProperty(window, "__runtally", { value: runtally });

// Calls `then(self, args, result)` after each use of a method, or of a property's `get` or `set`.
const after = (owner, name, then, part = "value") => {
  const original = owner && getOwnPropertyDescriptor(owner, name)?.[part];
  if (!original) return; // some exist only on a secure origin
  const watched = new Proxy(original, {
    apply(_, self, args) {
      const result = apply(original, self, args);
      then(self, args, result);
      return result;
    },
  });
  defineProperty(owner, name, { [part]: watched });
};

const afterNew = (name, then) => {
  window[name] = new Proxy(window[name], {
    construct(original, args, kind) {
      const made = construct(original, args, kind);
      then(made);
      return made;
    },
  });
};

// Whole numbers, even from -0, NaN or a box that has flown off to infinity.
const boxOf = (element) => {
  const { x, y, width, height } = element.getBoundingClientRect();
  return [x, y, width, height].map((value) => round(max(min(value, 1e9), -1e9)) | 0);
};

// The replacer passes over a `toJSON` that an old library gave to every array.
const encode = (value) => stringify(value ?? null, function (key) { return this[key]; });
runtally.json = (value) => (value instanceof Promise ? value.then(encode) : encode(value));

runtally.painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
