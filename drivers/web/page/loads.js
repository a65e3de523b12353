// What the game's clock must wait for. It stands still while something loads, so that the result
// arrives at the same moment of every replay. It keeps to real time while the game talks to a
// worker or a server, whose clocks are not ours.
const loads = new Set();
let onLoaded = () => {};
let talksUntil = 0;

if (seed !== null) {
  const LOAD_MS = 2000, TALK_MS = 5000;
  const talk = () => void (talksUntil = realNow() + TALK_MS);
  const hold = () => {
    const release = () => {
      clearTimeout(limit);
      if (loads.delete(release) && !loads.size) onLoaded();
    };
    const limit = setTimeout(() => (talk(), release()), LOAD_MS); // it may be a long poll
    loads.add(release);
    return release;
  };
  const holdUntil = (target, ...types) => {
    const release = hold();
    for (const type of types) on(target, type, release, { once: true });
  };

  // The game gets a promise of its own, so that a rejection that it ignores is still uncaught.
  const holdDuring = (owner, ...names) => {
    for (const name of names)
      owner[name] = new Proxy(owner[name], {
        apply: (original, self, args) => apply(original, self, args).finally(hold()),
      });
  };
  holdDuring(window, "fetch", "createImageBitmap");
  holdDuring(Response.prototype, "arrayBuffer", "blob", "json", "text");
  holdDuring(Blob.prototype, "arrayBuffer", "text");
  holdDuring(BaseAudioContext.prototype, "decodeAudioData");
  holdDuring(HTMLImageElement.prototype, "decode");
  holdDuring(WebAssembly, "compile", "compileStreaming", "instantiate", "instantiateStreaming");
  after(XMLHttpRequest.prototype, "send", (request) => {
    if (request.readyState !== request.DONE) holdUntil(request, "loadend");
  });
  after(IDBFactory.prototype, "open", (_, __, request) => holdUntil(request, "success", "error"));
  after(IDBDatabase.prototype, "transaction", (_, __, work) => holdUntil(work, "complete", "abort"));
  after(HTMLImageElement.prototype, "src", (image) => {
    if (!image.complete && image.loading !== "lazy") holdUntil(image, "load", "error");
  }, "set");

  const sounds = new Set(); // only the first load of each, since some games make one for every shot
  const holdForSound = (media) => {
    if (!media.src || media.preload === "none" || sounds.has(media.src)) return;
    sounds.add(media.src);
    holdUntil(media, "canplaythrough", "error", "abort");
  };
  after(HTMLMediaElement.prototype, "src", holdForSound, "set");
  afterNew("Audio", holdForSound);

  for (const name of ["WebSocket", "Worker", "EventSource"])
    afterNew(name, (line) => (talk(), on(line, "message", talk)));
  after(WebSocket.prototype, "send", talk);
  after(Worker.prototype, "postMessage", talk);
}
