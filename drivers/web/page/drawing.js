// WebGL is drawn in software here, far slower than the game runs. So where a game redraws its
// screen in every frame, most of the frames that nobody will look at are left out.
let frame = NaN, frameIsSeen = true; // the clock sets them for a requestAnimationFrame callback

if (seed !== null) {
  const STEADY = 10, KEEP_EVERY = 30;
  let lastFrame = NaN, inARow = 0, skips = false, needsAll = false;
  const keepsPixels = new WeakSet();
  after(HTMLCanvasElement.prototype, "getContext", (_, [, options], context) => {
    if (context && options?.preserveDrawingBuffer) keepsPixels.add(context);
  });

  const isLeftOut = () => {
    if (frame !== lastFrame) {
      inARow = frame === lastFrame + 1 ? inARow + 1 : 0;
      needsAll ||= skips && !inARow; // it paused on a frame that was left out
      lastFrame = frame;
      skips = !frameIsSeen && inARow >= STEADY && inARow % KEEP_EVERY > 0;
    }
    return skips && !needsAll;
  };
  const DRAWS = /^(clear|draw(Arrays|Elements|RangeElements)(Instanced)?)$/;
  const READS = /^(readPixels|copyTex|beginQuery|beginTransformFeedback)/;
  for (const kind of [window.WebGLRenderingContext, window.WebGL2RenderingContext])
    for (const name of Object.keys(kind?.prototype ?? {})) {
      if (READS.test(name)) after(kind.prototype, name, () => (needsAll = true));
      if (!DRAWS.test(name)) continue;
      kind.prototype[name] = new Proxy(kind.prototype[name], {
        apply(draw, gl, args) {
          const lasts = gl.getParameter(gl.FRAMEBUFFER_BINDING) || keepsPixels.has(gl);
          if (lasts || !isLeftOut()) apply(draw, gl, args);
        },
      });
    }
}
