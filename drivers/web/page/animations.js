// CSS animations and transitions, moved on by the game's clock in place of the browser's.
const rates = new WeakMap();
const ENDINGS = ["animationend", "transitionend", "webkitAnimationEnd", "webkitTransitionEnd"];

// Says whether the game is owed an event, which the browser sends only with its next frame.
const animate = (ms) => {
  let owed = false;
  for (const animation of document.getAnimations()) {
    if (animation.playState !== "running" || animation.timeline !== document.timeline) continue;
    const known = rates.has(animation), rate = animation.playbackRate || rates.get(animation) || 0;
    const end = animation.effect.getComputedTiming().endTime;
    const time = known || rate < 0 ? animation.currentTime + ms * rate : 0;
    rates.set(animation, rate);
    if (rate > 0 ? time < end : time > 0 || !rate) {
      animation.playbackRate = 0;
      animation.currentTime = time;
      continue;
    }
    rates.delete(animation);
    animation.playbackRate = rate;
    animation.finish();
    const { target } = animation.effect;
    owed ||= animation.onfinish || listeners.has(animation) || (target && hears(target, ENDINGS)) ||
      ENDINGS.some((type) => listenedFor.has(type));
  }
  return owed;
};
