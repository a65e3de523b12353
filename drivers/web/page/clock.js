// The game's clock. It moves only in `runtally.advance`, and then as fast as the game can be run.
let slowRuns = 0, longestSlowRun = 0; // callbacks in a row that each took SLOW_MS

if (seed !== null) {
  const FRAME_MS = 1000 / 60, ANIMATE_MS = 50, SLOW_MS = 100;
  const FREE_READS = 200, READ_MS = 0.005, STUCK_MS = 1000;
  const timers = new Map(), frames = new Map();
  let now = 0, ids = 0, depth = 0;

  // A date to come, since the browser drops a cookie that expires in its own past.
  let origin = Date.UTC(2030, 0, 1, 12) + (seed >>> 0) % 3_600_000;
  try {
    // Carried over a reload, so that a saved game is never from the future.
    const storage = sessionStorage, KEY = "__runtallyTime";
    if (window !== top) origin = top.__runtally.date();
    else {
      origin = Number(storage.getItem(KEY) ?? origin);
      storage.removeItem(KEY);
      on(window, "pagehide", () => storage.setItem(KEY, runtally.date()));
    }
  } catch {} // another site's frame, or a page with no storage

  // A loop that waits for the time to pass would never end, so reading it over and over moves it.
  let reads = 0, firstReadAt = 0;
  const read = () => {
    if (reads++ === 0) {
      firstReadAt = realNow();
      queueMicrotask(() => (reads = 0));
    } else if (reads > 10 && realNow() - firstReadAt > STUCK_MS) now += FRAME_MS;
    else if (reads > FREE_READS) now += READ_MS;
    return now;
  };
  const date = () => floor(origin + read());
  runtally.date = () => floor(origin + now);

  const RealDate = Date;
  RealDate.now = date;
  window.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    apply: () => String(new RealDate(date())),
    construct: (_, args, kind) => construct(RealDate, args.length ? args : [date()], kind),
  });
  Performance.prototype.now = read;
  defineProperty(Performance.prototype, "timeOrigin", { get: () => origin });
  defineProperty(PerformanceTiming.prototype, "navigationStart", { get: () => origin });
  const stamps = new WeakMap();
  defineProperty(Event.prototype, "timeStamp", {
    get() {
      if (!stamps.has(this)) stamps.set(this, now);
      return stamps.get(this);
    },
  });

  const evaluate = eval;
  const schedule = (repeats) => (code, delay, ...args) => {
    const ms = max(delay | 0, repeats || depth > 4 ? 4 : 0); // as browsers slow a chain of timers
    const run = () => (typeof code === "function" ? apply(code, window, args) : evaluate(String(code)));
    timers.set(++ids, { id: ids, at: now + ms, every: repeats ? ms : 0, depth: depth + 1, run });
    return ids;
  };
  const once = schedule(false), cancel = (id) => void timers.delete(Number(id));
  window.setTimeout = once;
  window.setInterval = schedule(true);
  window.clearTimeout = window.clearInterval = window.cancelIdleCallback = cancel;
  window.requestIdleCallback = (callback) => {
    const remaining = (end) => () => max(end - read(), 0);
    return once(() => callback({ didTimeout: false, timeRemaining: remaining(now + 8) }), FRAME_MS);
  };
  window.requestAnimationFrame = window.webkitRequestAnimationFrame = (callback) => {
    const at = (floor(now / FRAME_MS + 1e-6) + 1) * FRAME_MS;
    const run = () => {
      frame = round(at / FRAME_MS);
      frameIsSeen = span.seen && span.end - now < FRAME_MS;
      callback(at);
    };
    frames.set(++ids, { id: ids, at, every: 0, depth: 0, run });
    return ids;
  };
  window.cancelAnimationFrame = window.webkitCancelAnimationFrame = (id) => void frames.delete(id);

  const earliest = () => {
    let first = frames.values().next().value;
    for (const timer of timers.values()) if (!first || timer.at < first.at) first = timer;
    return first;
  };

  let slowAt = 0;
  const runTimed = (job) => {
    if (job.every) job.at = max(job.at + job.every, now);
    else timers.delete(job.id) || frames.delete(job.id);
    const began = now, reallyBegan = realNow();
    depth = job.depth;
    job.run();
    // WebGL is drawn in software here, which says nothing of a player's machine.
    if (max(now - began, usesWebGL ? 0 : realNow() - reallyBegan) < SLOW_MS) return;
    slowRuns = began - slowAt < SLOW_MS ? slowRuns + 1 : 1;
    longestSlowRun = max(longestSlowRun, slowRuns);
    slowAt = now;
  };

  // Each callback is a task of its own, as in a browser, and the next is queued before it runs. So
  // what it throws is uncaught, and time goes on after a hang has been stopped.
  const { port1, port2 } = new MessageChannel();
  const next = () => port2.postMessage(0);
  let span = null, animatedAt = 0;
  const finish = () => {
    span.done(max(span.end - now, 0));
    span = null;
  };
  port1.onmessage = () => {
    depth = reads = 0;
    frame = NaN;
    if (!span || loads.size) return;
    if (span.leaving) return finish();
    const job = earliest();
    const at = max(now, min(job?.at ?? span.end, span.end, animatedAt + ANIMATE_MS));
    const early = at - now - (realNow() - span.steppedAt);
    if (early > 1 && realNow() < talksUntil) return void setTimeout(next, early);
    if (at > now) span.steppedAt = realNow();
    now = at;
    const due = job && job.at <= min(now, span.end);
    if (now >= animatedAt + ANIMATE_MS || (!due && !span.animated)) {
      const ms = now - animatedAt;
      animatedAt = now;
      span.animated = now >= span.end;
      return void (animate(ms) ? runtally.painted().then(next) : next());
    }
    if (!due) return finish();
    next();
    runTimed(job);
  };
  onLoaded = next;
  if (window.navigation)
    on(navigation, "navigate", (event) => {
      if (span && !event.destination.sameDocument) span.leaving = true;
    });

  // Gives the time that is left, if the page began to go elsewhere first.
  // `seen` says that the screen may be looked at afterwards.
  runtally.advance = (ms, seen) => new Promise((done) => {
    span = { end: now + ms, seen, done, steppedAt: realNow() };
    next();
  });
}
