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
  const name = words && words.length <= 80 ? `${tag} "${words}"` : tag;
  return { fault: "covered", cover: name, meant: isMeantToCover(cover, element) };
};

// A player can see it, or can click it away. A sheet that is neither was left there by mistake.
const isMeantToCover = (cover, element) => {
  const paints = (part) => {
    if (!isShown(part)) return false;
    const { backgroundColor, backgroundImage, backdropFilter } = getComputedStyle(part);
    return !backgroundColor.endsWith(", 0)") || backgroundImage !== "none" || backdropFilter !== "none" ||
      part.matches("canvas,iframe,img,input,svg,video") ||
      [...part.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  };
  let layer = cover;
  while (layer.parentElement && !layer.parentElement.contains(element)) layer = layer.parentElement;
  if (document.querySelector(":modal") || hears(cover, PRESSES)) return true;
  return [layer, ...layer.querySelectorAll("*")].some(paints);
};

// Whether a player sees and reaches the element at that share of its width and its height.
runtally.isHit = (element, across, down) => {
  const { x, y, width, height } = element.getBoundingClientRect();
  const hit = element.getRootNode().elementFromPoint(x + across * width, y + down * height);
  return element.contains(hit) && !isFaded(element);
};

// Why a click may do nothing in a sound game, or null for a control that promises an action.
runtally.whyInert = (element) => {
  const BUTTONS = "button,input,[role=button],[role=checkbox],[role=menuitem],[role=switch]," +
    "[class*=btn i],[class*=button i]";
  const STATE = /(\b|_)(active|current|selected|disabled|inactive|locked)(\b|_)/i;
  const STATES = "[aria-current]:not([aria-current=false]),[aria-pressed=true],[aria-selected=true],[disabled]";
  const parts = (whole) => [whole, ...whole.querySelectorAll("*")];
  const listens = (whole) => parts(whole).some((part) => hears(part, PRESSES));
  const leads = (link) => link && !/^(#!?|javascript:.*)?$/.test(link.getAttribute("href").trim());

  const item = element.parentElement?.childElementCount === 1 ? element.parentElement : element;
  const inState = (part) => part.matches(STATES) || STATE.test(part.getAttribute("class") ?? "");
  if ([element, item].some(inState) || getComputedStyle(element).cursor === "not-allowed")
    return "It is marked as already chosen, or as unavailable.";
  if (leads(element.closest("a[href]")) || (element.form && element.type !== "button"))
    return "The browser acted on it, but nothing changed on the screen.";
  if (element.draggable && element.localName !== "a") return "It may be for dragging.";
  // Titles, cards and labels are often links or have a hand cursor. One of a row that works is more.
  const beside = [...(item.parentElement?.children ?? [])];
  const row = beside.filter((other) => other.localName === item.localName).flatMap(parts);
  const works = (other) => other !== element && other.localName === element.localName &&
    other.getAttribute("class") === element.getAttribute("class") && listens(other);
  return element.matches(BUTTONS) || row.some(works) ? null : "It may not be a control.";
};

// The browser sends no click if what was pressed is replaced before the button comes up.
let pressed = null;
on(window, "mousedown", (event) => ([pressed] = event.composedPath()), true);
on(window, "mouseup", () => (runtally.lostClick = pressed?.isConnected === false), true);

// The keys must still reach a game that listens on a box around the control.
runtally.unfocusPressed = () => {
  const control = pressed?.closest?.("a,button,summary,[type=button],[type=checkbox],[type=submit]");
  if (!control?.matches(":focus")) return;
  control.blur();
  control.parentElement?.closest("[tabindex]")?.focus({ preventScroll: true });
};
