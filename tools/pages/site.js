
// A live page is loaded again when its run has news, but not while its reader is typing.
{
  const live = document.getElementById("live");
  const follow = async () => {
    const typing = document.activeElement.matches("input:not([type=checkbox]), select");
    if (live.checked && !typing && !document.hidden) {
      const answer = await fetch(live.dataset.news).catch(() => { live.checked = false; });
      if (answer?.status === 200) return location.reload();
    }
    setTimeout(follow, 1500);
  };
  // A long run is slow to draw, and must not keep the site busy.
  if (live) setTimeout(follow, Math.max(1500, 5 * performance.now()));
}
