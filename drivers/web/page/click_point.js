// Where a player would click an element, or why they could not. Scrolls it into view if need be.
runtally.clickPoint = (element) => {
  if (element.closest(":disabled,[aria-disabled=true]")) return { fault: "disabled" };
  const root = element.getRootNode();
  const centre = (box) => [box.x + box.width / 2, box.y + box.height / 2];
  const inView = ([x, y]) => x >= 0 && y >= 0 && x < viewport.width && y < viewport.height;

  // Text first: the element may be a wide wrapper around the real button.
  const points = () => {
    const boxes = [];
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (texts.nextNode() && boxes.length < 5) {
      const range = document.createRange();
      range.selectNode(texts.currentNode);
      if (texts.currentNode.data.trim()) boxes.push(...range.getClientRects());
    }
    const box = element.getBoundingClientRect();
    if (!box.width || !box.height) return boxes.map(centre).filter(inView);
    const corners = [0.15, 0.85].flatMap((across) =>
      [0.15, 0.85].map((down) => [box.x + across * box.width, box.y + down * box.height]));
    return [...boxes.map(centre), centre(box), ...corners].filter(inView);
  };
  const reaches = (point) => {
    const hit = root.elementFromPoint(...point);
    return element.contains(hit) || hit?.closest("label")?.control === element ||
      (getComputedStyle(element).pointerEvents === "none" && hit?.contains(element));
  };

  if (!element.checkVisibility({ visibilityProperty: true }) || isFaded(element))
    return { fault: "hidden" };
  const before = element.getBoundingClientRect();
  if (!points().some(reaches))
    element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  const box = element.getBoundingClientRect();
  const point = points().find(reaches);
  if (point)
    return { dx: point[0] - box.x, dy: point[1] - box.y, scrolled: box.y !== before.y || box.x !== before.x };

  const cover = points().length && root.elementFromPoint(...points()[0]);
  if (!cover) return { fault: "hidden" };
  const words = (cover.ariaLabel || cover.innerText || "").replace(/\s+/g, " ").trim();
  const tag = `<${cover.localName}${cover.id ? ` id="${cover.id}"` : ""}>`;
  return { fault: "covered", cover: words && words.length <= 80 ? `${tag} "${words}"` : tag };
};

// Whether a player sees and reaches the element at that share of its width and its height.
runtally.isHit = (element, across, down) => {
  const { x, y, width, height } = element.getBoundingClientRect();
  const hit = element.getRootNode().elementFromPoint(x + across * width, y + down * height);
  return element.contains(hit) && !isFaded(element);
};

runtally.hasListener = (element) =>
  [element, ...element.querySelectorAll("*")].some((part) => hears(part, PRESSES));

// The browser sends no click if what was pressed is replaced before the button comes up.
let pressed = null;
on(window, "mousedown", (event) => ([pressed] = event.composedPath()), true);
on(window, "mouseup", () => (runtally.lostClick = pressed?.isConnected === false), true);
