// One frame's state, as a digest, and what the outline does not say about it.
// The digest reads the DOM, not its styling, so hover, focus and CSS animation are not in it.
runtally.state = () => {
  const found = {
    canvases: [], unreadable: [], clickables: [], covered: [], read_only: [], passwords: [],
    faded: [], surfaces: [],
  };
  const INPUTS = [
    ["key", ["keydown", "keyup", "keypress"]],
    ["click", PRESSES],
    ["right", ["contextmenu", "auxclick"]],
    ["double", ["dblclick"]],
    ["drag", ["mousemove", "pointermove", "touchmove", "dragstart"]],
    ["wheel", ["wheel", "mousewheel"]],
  ];
  const heard = new Set(), shown = new Set();
  const noteInputs = (target) => {
    for (const [name, types] of INPUTS) if (!heard.has(name) && hears(target, types)) heard.add(name);
  };
  const PASSING = /focus|hover/i;
  const CONTROLS = "a[href],button,input,select,textarea,summary,label,canvas,[role=button]";

  let low = 0x811c9dc5, high = 0x9e3779b9;
  const mixNumber = (number) => {
    low = imul(low ^ number, 0x01000193);
    high = imul(high ^ number, 0x85ebca6b);
    high ^= high >>> 13;
  };
  const mix = (...values) => {
    const text = values.join("\0") + "\n";
    for (let i = 0; i < text.length; i++) mixNumber(text.charCodeAt(i));
  };

  const mixPixels = (canvas) => {
    if (unreadable.has(canvas)) return false;
    try {
      // From a copy: reading the game's own canvas would move it off the GPU.
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
      copy.drawImage(canvas, 0, 0);
      const { buffer } = copy.getImageData(0, 0, canvas.width, canvas.height).data;
      const pixels = new Int32Array(buffer);
      for (let i = 0; i < pixels.length; i++) mixNumber(pixels[i]);
      return true;
    } catch {
      return false; // it holds another site's image
    }
  };

  const isCovered = (element) => {
    const [x, y, width, height] = boxOf(element);
    const hit = element.getRootNode().elementFromPoint(x + width / 2, y + height / 2);
    return hit && !element.contains(hit) && !hit.contains(element) && !hit.closest("label");
  };
  const looksClickable = (element, inPointer, pointer) => {
    if (element.closest(CONTROLS) || element.querySelector(CONTROLS)) return false;
    if (element === document.body || element === document.documentElement) return false;
    const listens = hears(element, PRESSES);
    if (!(pointer && !inPointer) && !(listens && element.childElementCount < 3)) return false;
    if (listens && !pointer && element.matches(":has(> * > *)")) return false; // it delegates
    const [x, y, width, height] = boxOf(element);
    const centre = [x + width / 2, y + height / 2];
    return width > 0 && height > 0 &&
      element.contains(element.getRootNode().elementFromPoint(...centre));
  };

  const named = (element) => {
    const name = element.ariaLabel || element.innerText || element.title || element.alt || "";
    return { name: String(name).replace(/\s+/g, " ").trim(), box: boxOf(element) };
  };

  const visit = (element, inPointer) => {
    if (element.type === "password" && element.value)
      found.passwords.push({ value: element.value, box: boxOf(element) });
    const style = getComputedStyle(element);
    if (style.display === "none") return;
    mix(element.localName, element.scrollLeft, element.scrollTop);
    // Some libraries mirror focus and hover in a class or an attribute.
    mix(element.style?.cssText, ...[...element.classList].filter((name) => !PASSING.test(name)));
    for (const { name, value } of element.attributes)
      if (name !== "class" && name !== "style" && !PASSING.test(name)) mix(name, value);
    if (element.matches("input,select,textarea")) mix(element.value, element.checked);
    if (element.readOnly) found.read_only.push(boxOf(element));
    if (element.matches("audio,video")) mix(element.paused, element.muted);
    if (element.localName === "canvas" && element.width && element.height) {
      found.canvases.push(boxOf(element));
      if (!mixPixels(element)) found.unreadable.push(boxOf(element));
    }
    const pointer = style.cursor === "pointer";
    const clickable = found.clickables.length < 200 && looksClickable(element, inPointer, pointer);
    if (clickable || (pointer && !inPointer) || element.matches(CONTROLS)) {
      if (isFaded(element)) found.faded.push(named(element));
      else {
        shown.add(String(boxOf(element)));
        if (clickable) found.clickables.push(named(element));
        else if (isCovered(element)) found.covered.push(boxOf(element));
      }
    } else if (hears(element, PRESSES) && element !== document.body && found.surfaces.length < 20)
      found.surfaces.push(boxOf(element));
    noteInputs(element);
    for (const node of childrenOf(element)) {
      if (node.nodeType === Node.ELEMENT_NODE) visit(node, pointer);
      else if (node.nodeType === Node.TEXT_NODE) mix(node.data);
    }
  };

  // A dead link's bare "#" is not in `hash`.
  mix(location.pathname, location.search, location.hash, document.title);
  mix(document.fullscreenElement !== null);
  if (document.documentElement) visit(document.documentElement, false);
  [window, document].forEach(noteInputs);
  if ([window, document, document.body].some((root) => root && hears(root, PRESSES)))
    found.surfaces.push([0, 0, viewport.width | 0, viewport.height | 0]);
  // Where a control that shows lies exactly over one that has faded, only the name tells them apart.
  for (const faded of found.faded) if (!shown.has(String(faded.box))) faded.name = "";
  const letters = document.body?.innerText?.replace(/\s/g, "").length ?? 0;
  return { ...found, digest: `${low}:${high}`, inputs: [...heard], letters };
};

// Where a frame's content starts within its element, and the element's width before any scaling.
runtally.inset = (frame) => {
  const { paddingLeft, paddingTop } = getComputedStyle(frame);
  const [left, top] = [paddingLeft, paddingTop].map((padding) => Number(padding.slice(0, -2)) || 0);
  return [frame.clientLeft + left, frame.clientTop + top, frame.offsetWidth];
};
