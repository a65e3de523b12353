// Runs before the game. Cancels the ways out that send no request for Python to refuse.
(addresses) => {
  const { URL } = window; // a game may take the name for itself
  const report = (kind, url) => window.__runtallyReport(kind, url);
  const address = (url) =>
    `${url.protocol}//${url.hostname}:${url.port || (url.protocol === "https:" ? 443 : 80)}`;
  const loopback = (url) => ["localhost", "127.0.0.1", "[::1]"].includes(url.hostname);
  const onBuild = (url) =>
    url.origin === location.origin ||
    addresses.includes(address(url)) ||
    (loopback(url) && loopback(location) &&
      url.protocol === location.protocol && url.port === location.port);

  // With its history reset, the tab would be one that a script may close.
  if (window === top) window.close = () => void report("close", "");

  window.navigation?.addEventListener("navigate", (event) => {
    if (!event.cancelable || event.destination.sameDocument) return;
    const url = new URL(event.destination.url);
    const http = ["http:", "https:"].includes(url.protocol);
    const download = event.downloadRequest !== null;
    // A navigation that has begun stops the page from loading, even if it is then refused.
    const loading = document.readyState !== "complete";
    if (window !== top && !download) return; // a frame may go where it likes
    if (download && (!http || onBuild(url))) report("download", "");
    else if (!http || (!onBuild(url) && (loading || download))) report("exit", url.href);
    else return;
    event.preventDefault();
  });
}
