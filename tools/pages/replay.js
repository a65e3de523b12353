"use strict";
const $ = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const deck = JSON.parse($("slides").textContent);
for (const slide of deck) {
  slide.step = slide.id;
  if (slide.again) slide.id += `-${slide.again}`;
}
const rows = [...$("moments").children];
// The chosen player's run and its slides. With none chosen, everyone's.
let player = "";
let slides = deck;
let current = 0;
let before = false;
let finding = -1;

// `slide` is missing for a player who had not arrived. Only the one who `acts` has a before.
function draw(screen, slide, acts) {
  const [picture, note, spot] = screen.children;
  const early = acts && before;
  const number = (early ? slide.before : slide?.after) ?? null;
  const gap = !slide ? "Not in the game yet." : slide.lost ? "The line that named this frame is lost." : "No frame was taken here.";
  // Each frame is parsed only when it is shown, so a long run opens at once.
  const frame = number === null ? { gap } : JSON.parse($(`frame-${number}`).textContent);
  if (frame.url) picture.src = frame.url;
  picture.hidden = !frame.url;
  note.hidden = Boolean(frame.url);
  note.textContent = frame.gap ?? "";
  const [width, height] = (slide ?? deck[0]).size;
  screen.style.setProperty("--shape", width / height);
  spot.hidden = !(acts && slide.spot && frame.url && (slide.inBefore || !early));
  if (slide?.spot) Object.assign(spot.style, { left: `${slide.spot[0] * 100}%`, top: `${slide.spot[1] * 100}%` });
}

// In a shared world, each player's latest look by the time of this slide.
function drawPanes(slide) {
  const past = deck.slice(0, deck.indexOf(slide) + 1);
  for (const pane of all("[data-pane]")) {
    const latest = past.findLast((each) => each.run === pane.dataset.pane);
    draw(pane.firstElementChild, latest, latest === slide);
    pane.classList.toggle("acting", latest === slide);
    pane.querySelector("figcaption span").textContent = latest ? `at ${latest.at}` : "";
  }
}

function showSlide(index) {
  const slide = slides[(current = index)];
  if ($("panes")) drawPanes(slide);
  else draw($("screen"), slide, true);
  $("scrub").max = slides.length - 1;
  $("scrub").value = index;
  $("scrub").ariaValueText = slide.title;
  $("link").href = `#${slide.id}`;
  $("link").textContent = slide.title;
  $("words").textContent = slide.words;
  $("why").textContent = slide.why;
  for (const row of rows) row.classList.toggle("here", row.dataset.step === slide.step);
}

function choose(row) {
  document.querySelector(".chosen")?.classList.remove("chosen");
  row?.classList.add("chosen");
  const list = $("moments");
  const wanted = row ?? rows.find((each) => each.classList.contains("here") && !each.hidden);
  if (!wanted) return;
  wanted.hidden = false;
  const top = wanted.offsetTop - list.scrollTop;
  if (top < 0 || top > list.clientHeight - 60) list.scrollTop = wanted.offsetTop - list.clientHeight / 4;
}

// A row or a slide spans several events, so an event's is the last that starts at or before it.
function holding(name, items, startOf) {
  const [, prefix, seq] = name.match(/^(.*event-)(\d+)$/) ?? [];
  const begun = (start) => start.startsWith(prefix) && Number(start.slice(prefix.length)) <= seq;
  return prefix && items.findLast((item) => begun(startOf(item)));
}

function open(name) {
  const theirs = holding(name, deck, (slide) => slide.event) ?? deck.find((slide) => slide.id === name);
  if (player && theirs && theirs.run !== player) document.querySelector(`#players [value="${theirs.run}"]`).click();
  const step = holding(name, slides, (slide) => slide.event)?.id ?? name;
  const index = slides.findIndex((slide) => slide.id === step);
  const near = holding(name, rows, (row) => row.dataset.event);
  // A narrowed timeline may lack the event, and then the nearest row is another's.
  const whole = !("partial" in $("moments").dataset);
  const row = whole || near?.dataset.event === name ? near : undefined;
  $("absent").hidden = whole || Boolean(row) || !name.includes("event-");
  if (index >= 0) showSlide(index);
  choose(row);
  if (index >= 0) $("viewer").scrollIntoView({ block: row && isStacked() ? "start" : "nearest" });
  else if (!$("absent").hidden) $("absent").scrollIntoView({ block: "nearest" });
  row?.scrollIntoView({ block: index >= 0 ? "nearest" : "center" });
}

// As on a phone, where the timeline is below the screen and not beside it.
function isStacked() {
  return $("timeline").offsetTop > $("viewer").offsetTop;
}

// A post-mortem starts from the last thing that was seen.
function showLast() {
  if (slides.length) showSlide(Math.max(slides.findLastIndex((slide) => slide.after !== null), 0));
}

function pick(run) {
  player = run;
  slides = deck.filter((slide) => !run || slide.run === run);
  for (const part of all("[data-run]")) part.hidden = run && !part.dataset.run.split(" ").includes(run);
  for (const item of all(".findings > li")) {
    const link = item.querySelector(":scope > a");
    link.dataset.best ??= link.hash;
    link.hash = item.querySelector(`[data-by="${run}"]`)?.hash ?? link.dataset.best;
  }
  if ($("none")) $("none").hidden = all(".findings > li:not([hidden])").length;
  if ($("viewer")) $("viewer").hidden = !slides.length;
  filter();
  showLast();
  choose();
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
  const links = all("#findings li:not([hidden]) > a");
  links[(finding = (finding + 1) % (links.length || 1))]?.click();
}

function filter() {
  const words = $("search").value.toLowerCase();
  for (const row of rows) {
    const anothers = player && row.dataset.player !== player;
    row.hidden = anothers || !row.matches($("filter").value) || !row.textContent.toLowerCase().includes(words);
  }
  $("nothing").hidden = rows.some((row) => !row.hidden);
}

const keys = { "/": () => $("search").focus(), f: nextFinding };
if (deck.length) {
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
  showLast();
}
for (const choice of all("#players input")) choice.onchange = () => pick(choice.value);
$("search").onkeydown = (event) => {
  if (event.key !== "Escape") return;
  event.preventDefault(); // The browser would clear the box, and stay in it.
  $("search").blur();
};
addEventListener("beforeprint", () => all("details").forEach((each) => (each.open = true)));
$("filter").onchange = $("search").oninput = filter;
addEventListener("keydown", (event) => {
  const act = keys[event.key.toLowerCase()];
  // Arrows move among the players while those have the focus.
  if (event.key.startsWith("Arrow") && event.target.matches("#players input")) return;
  if (!act || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("#search, select")) return;
  event.preventDefault();
  act();
});
addEventListener("click", (event) => {
  // After a mouse has chosen a player, arrows go on moving through the steps.
  if (event.detail && event.target.matches("#players input")) event.target.blur();
  // Following the link that is already open changes no hash.
  if (event.target.closest("a")?.hash === location.hash) open(location.hash.slice(1));
});
addEventListener("hashchange", () => open(location.hash.slice(1)));
open(location.hash.slice(1));
