// Runs before the game. Remembers two things that the DOM cannot be asked afterwards.
(() => {
  const marks = { listening: new WeakSet(), unreadable: new WeakSet() };
  Object.defineProperty(window, "__runtallyMarks", { value: marks });
  const after = (prototype, name, remember) => {
    prototype[name] = new Proxy(prototype[name], {
      apply(original, self, args) {
        const result = Reflect.apply(original, self, args);
        remember(self, args[0], result);
        return result;
      },
    });
  };
  after(EventTarget.prototype, "addEventListener", (target, type) => {
    if (target instanceof Element && /^(click|(mouse|pointer)(down|up))$/.test(type))
      marks.listening.add(target);
  });
  // WebGL drops its pixels once they are shown, and a worker's are out of reach.
  after(HTMLCanvasElement.prototype, "getContext", (canvas, type, context) => {
    if (context && type !== "2d") marks.unreadable.add(canvas);
  });
  after(HTMLCanvasElement.prototype, "transferControlToOffscreen", (canvas) =>
    marks.unreadable.add(canvas));
})();
