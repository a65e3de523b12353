"use strict";
const $ = (id) => document.getElementById(id);
const slides = JSON.parse($("slides").textContent);
const rows = [...$("moments").children];
let current = 0;
let before = false;
let finding = -1;

function showSlide(index) {
  const slide = slides[(current = index)];
  const number = before ? slide.before : slide.after;
  // Each frame is parsed only when it is shown, so a long run opens at once.
  const frame = number === null ? { gap: "No frame was taken here." } : JSON.parse($(`frame-${number}`).textContent);
  if (frame.url) $("frame").src = frame.url;
  $("frame").hidden = !frame.url;
  $("gap").hidden = Boolean(frame.url);
  $("gap").textContent = frame.gap ?? "";
  $("spot").hidden = !(slide.spot && frame.url);
  if (slide.spot) Object.assign($("spot").style, { left: `${slide.spot[0] * 100}%`, top: `${slide.spot[1] * 100}%` });
  $("scrub").value = index;
  $("scrub").ariaValueText = slide.title;
  $("link").href = `#${slide.id}`;
  $("link").textContent = slide.title;
  $("words").textContent = slide.words;
  $("why").textContent = slide.why;
  for (const row of rows) row.classList.toggle("here", row.dataset.step === slide.id);
}

function choose(row) {
  document.querySelector(".chosen")?.classList.remove("chosen");
  row?.classList.add("chosen");
  const list = $("moments");
  const wanted = row ?? rows.find((each) => each.classList.contains("here") && !each.hidden);
  if (!wanted) return;
  wanted.hidden = false;
  const top = wanted.offsetTop - list.scrollTop;
  if (top < 0 || top > list.clientHeight - 60) list.scrollTop = wanted.offsetTop - list.clientHeight / 3;
}

// A row or a slide spans several events, so an event's is the last that starts at or before it.
function holding(name, items, startOf) {
  const [, prefix, seq] = name.match(/^(.*event-)(\d+)$/) ?? [];
  const begun = (start) => start.startsWith(prefix) && Number(start.slice(prefix.length)) <= seq;
  return prefix && items.findLast((item) => begun(startOf(item)));
}

function open(name) {
  const step = holding(name, slides, (slide) => slide.event)?.id ?? name;
  const index = slides.findIndex((slide) => slide.id === step);
  const near = holding(name, rows, (row) => row.dataset.event);
  // A narrowed timeline may lack the event, and then the nearest row is another step's.
  const row = index < 0 || near?.dataset.step === step || near?.dataset.event === name ? near : undefined;
  if (index >= 0) showSlide(index);
  choose(row);
  if (row || index >= 0) ($("viewer") ?? $("timeline")).scrollIntoView({ block: "nearest" });
}

function go(index) {
  if (!slides[index]) return;
  showSlide(index);
  choose();
  history.replaceState(null, "", `#${slides[index].id}`);
}

function flip() {
  $("before").ariaPressed = before = !before;
  showSlide(current);
}

function nextFinding() {
  const links = document.querySelectorAll("#findings li > a");
  links[(finding = (finding + 1) % (links.length || 1))]?.click();
}

function filter() {
  const words = $("search").value.toLowerCase();
  for (const row of rows) {
    row.hidden = !row.matches($("filter").value) || !row.textContent.toLowerCase().includes(words);
  }
  $("nothing").hidden = rows.some((row) => !row.hidden);
}

const keys = { "/": () => $("search").focus(), f: nextFinding };
if (slides.length) {
  Object.assign(keys, {
    arrowleft: () => go(current - 1),
    arrowright: () => go(current + 1),
    home: () => go(0),
    end: () => go(slides.length - 1),
    b: flip,
  });
  $("back").onclick = keys.arrowleft;
  $("next").onclick = keys.arrowright;
  $("before").onclick = flip;
  $("scrub").oninput = () => go(Number($("scrub").value));
  // A post-mortem starts from the last thing that was seen.
  showSlide(Math.max(slides.findLastIndex((slide) => slide.after !== null), 0));
}
$("filter").onchange = $("search").oninput = filter;
addEventListener("keydown", (event) => {
  const act = keys[event.key.toLowerCase()];
  if (!act || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("#search, select")) return;
  event.preventDefault();
  act();
});
addEventListener("click", (event) => {
  // Following the link that is already open changes no hash.
  if (event.target.closest("a")?.hash === location.hash) open(location.hash.slice(1));
});
addEventListener("hashchange", () => open(location.hash.slice(1)));
open(location.hash.slice(1));
