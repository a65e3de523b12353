// What a player can read, and what is wrong with it.
const BAD_WORD = /\b(NaN|undefined(?! behaviou?r))\b|\[object Object\]/;
const drawn = new Map(); // a bad word on a canvas, and the first text that held it

for (const name of ["fillText", "strokeText"])
  after(CanvasRenderingContext2D.prototype, name, (_, [value]) => {
    const text = String(value), word = BAD_WORD.exec(text)?.[0];
    if (word && !drawn.has(word)) drawn.set(word, text);
  });

const typed = new WeakMap(); // what the player put in a field is not the game's doing
on(window, "input", (event) => typed.set(event.composedPath()[0], event.composedPath()[0].value), true);

const isShown = (element) => {
  while (getComputedStyle(element).display === "contents" && element.parentElement)
    element = element.parentElement;
  return element.checkVisibility({ visibilityProperty: true, opacityProperty: true });
};

const eachNode = (element, visit) => {
  for (const node of childrenOf(element)) {
    visit(node, element);
    if (node.nodeType === Node.ELEMENT_NODE) eachNode(node, visit);
  }
};

runtally.text = () => {
  let text = "";
  const add = (element) => {
    const { display } = getComputedStyle(element);
    if (display === "none") return;
    const gap = display === "inline" && element.localName !== "br" ? "" : " ", shown = isShown(element);
    text += gap;
    if (shown && element.matches("input,textarea") && element.type !== "password") text += element.value;
    for (const node of childrenOf(element))
      if (node.nodeType === Node.ELEMENT_NODE) add(node);
      else if (node.nodeType === Node.TEXT_NODE && shown) text += node.data;
    text += gap;
  };
  if (document.documentElement) add(document.documentElement);
  return text;
};

runtally.health = () => {
  const words = [...drawn].map(([word, text]) => ({ word, text, place: "canvas" })), images = [];
  if (document.body)
    eachNode(document.body, (node, parent) => {
      if (node.nodeType === Node.TEXT_NODE) {
        const word = BAD_WORD.exec(node.data)?.[0];
        if (!word || parent.closest("code,textarea") || !isShown(parent)) return;
        const alone = node.data.trim() === word && parent.parentElement?.innerText;
        const place = `${parent.localName}.${parent.getAttribute("class")}`;
        words.push({ word, text: alone && alone.length < 80 ? alone : node.data, place });
      } else if (node.localName === "input" && ["text", "button", "submit"].includes(node.type)) {
        const word = BAD_WORD.exec(node.value)?.[0];
        if (!word || node.value === typed.get(node) || !isShown(node)) return;
        const name = node.ariaLabel || node.labels[0]?.innerText || node.name || node.id;
        words.push({ word, text: `${name} ${node.value}`, place: "input" });
      } else if (node.localName === "img" && node.complete && !node.naturalWidth)
        if (node.getAttribute("src") && isShown(node) && node.width && node.height) images.push(node.src.slice(0, 500));
    });
  return { words: words.slice(0, 50), images: images.slice(0, 50), slow_frames: longestSlowRun };
};
